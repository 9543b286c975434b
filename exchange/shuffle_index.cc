#include "exchange/shuffle_index.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/bytes.h"
#include "common/invariant.h"
#include "common/units.h"

namespace bobbin {
namespace {

/// The last character is the format's version.
constexpr std::string_view kMark = "BOBBINS1";

/// Follows the index's entries, and is followed by the mark and a checksum of all three.
struct Counts {
  uint32_t partitions = 0;
  uint32_t entries = 0;
};
constexpr size_t kTrailerBytes = sizeof(Counts) + kMark.size() + sizeof(uint64_t);

std::string readEnd(ObjectReader& file, uint64_t count) {
  std::string bytes(std::min(count, file.info().size), '\0');
  file.readAt(bytes, file.info().size - bytes.size());
  return bytes;
}

void requireSound(bool isSound) {
  if (!isSound) throw CorruptData("its index is damaged");
}

}  // namespace

std::string exchangeDirectory(const ExchangeContext& exchange) {
  return fmt::format("{}/{}", exchange.job, exchange.block);
}

std::string shuffleFileName(const AttemptId& id) {
  return fmt::format("{}/{}-{}.data", exchangeDirectory({id.job, id.block}), id.task, id.number);
}

ShuffleIndex::ShuffleIndex(uint32_t partitionCount) : partitionCount_(partitionCount) {}

void ShuffleIndex::append(uint32_t partition, const FrameHeader& frame) {
  invariant(partition < partitionCount_, "a frame belongs to one of the partitions");
  entries_.push_back({partition, frame.size, frame.checksum});
}

std::string ShuffleIndex::encode(const AttemptId& id) const {
  std::string bytes;
  for (const Entry& entry : entries_) bytes += asBytes(entry);
  bytes.append(asBytes(Counts{partitionCount_, static_cast<uint32_t>(entries_.size())})).append(kMark);
  return bytes.append(asBytes(checksum(bytes, checksum(shuffleFileName(id)))));
}

ShuffleIndex ShuffleIndex::read(ObjectReader& file, const AttemptId& id) {
  std::string end = readEnd(file, kTrailerBytes);
  requireSound(end.size() >= kTrailerBytes);
  ByteReader trailer(std::string_view(end).substr(end.size() - kTrailerBytes));
  const auto counts = trailer.read<Counts>();
  const uint64_t size = counts.entries * sizeof(Entry) + kTrailerBytes;
  requireSound(trailer.take(kMark.size()) == kMark && size <= file.info().size);
  const auto expected = trailer.read<uint64_t>();
  if (size > end.size()) end = readEnd(file, size);

  ByteReader entries(std::string_view(end).substr(end.size() - size, size - sizeof expected));
  requireSound(checksum(entries.rest(), checksum(shuffleFileName(id))) == expected);
  ShuffleIndex index(counts.partitions);
  index.seal_ = expected;
  index.entries_.reserve(counts.entries);
  uint64_t fileSize = size;
  while (index.entries_.size() < counts.entries) {
    const Entry& entry = index.entries_.emplace_back(entries.read<Entry>());
    requireSound(entry.partition < counts.partitions);
    fileSize += sizeof(FrameHeader) + entry.pageSize;
  }
  if (fileSize != file.info().size) throw CorruptData("its file has the wrong size");
  return index;
}

uint64_t ShuffleIndex::readSeal(ObjectReader& file) {
  const std::string end = readEnd(file, sizeof(uint64_t));
  requireSound(end.size() == sizeof(uint64_t));
  return ByteReader(end).read<uint64_t>();
}

std::vector<Extent> ShuffleIndex::extents(IndexRange partitions) const {
  if (partitions.end > partitionCount_) throw CorruptData("it has no such partition");
  std::vector<std::pair<uint32_t, Extent>> frames;
  uint64_t offset = 0;
  for (const Entry& entry : entries_) {
    const uint64_t size = sizeof(FrameHeader) + entry.pageSize;
    if (partitions.contains(entry.partition)) frames.push_back({entry.partition, {offset, size}});
    offset += size;
  }
  std::ranges::stable_sort(frames, {}, [](const auto& frame) { return frame.first; });

  std::vector<Extent> merged;
  for (const auto& [partition, extent] : frames) {
    if (!merged.empty() && merged.back().offset + merged.back().size == extent.offset) {
      merged.back().size += extent.size;
    } else {
      merged.push_back(extent);
    }
  }
  return merged;
}

SinkOutput ShuffleIndex::summarize() const {
  SinkOutput output{std::vector<uint64_t>(partitionCount_)};
  if (entries_.empty()) return {output.partitionBytes, SinkOutput::kEmpty};
  std::vector<uint64_t> fingerprints(partitionCount_);
  for (const Entry& entry : entries_) {
    output.partitionBytes[entry.partition] += entry.pageSize;
    fingerprints[entry.partition] = checksum(asBytes(entry), fingerprints[entry.partition]);
  }
  const std::string_view all(reinterpret_cast<const char*>(fingerprints.data()), partitionCount_ * sizeof(uint64_t));
  output.fingerprint = checksum(all) % SinkOutput::kEmpty;
  return output;
}

}  // namespace bobbin
