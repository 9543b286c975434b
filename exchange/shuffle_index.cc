#include "exchange/shuffle_index.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/bytes.h"

namespace bobbin {
namespace {

/// The last character is the format's version.
constexpr std::string_view kMark = "BOBBINI1";

}  // namespace

std::string exchangeDirectory(const ExchangeContext& exchange) {
  return fmt::format("{}/{}", exchange.job, exchange.block);
}

std::string shuffleStem(const AttemptId& id) {
  return fmt::format("{}/{}-{}", exchangeDirectory({id.job, id.block}), id.task, id.number);
}

ShuffleIndex::ShuffleIndex(uint32_t partitionCount) : partitionCount_(partitionCount) {}

void ShuffleIndex::append(uint32_t partition, const FrameHeader& frame) {
  entries_.push_back({partition, frame.size, frame.checksum});
  dataSize_ += sizeof frame + frame.size;
}

std::string ShuffleIndex::encode(const AttemptId& id) const {
  std::string bytes = std::string(kMark).append(asBytes(partitionCount_));
  for (const Entry& entry : entries_) bytes += asBytes(entry);
  return bytes.append(asBytes(checksum(bytes, checksum(shuffleStem(id)))));
}

ShuffleIndex ShuffleIndex::decode(std::string_view bytes, const AttemptId& id) {
  constexpr size_t kFixedSize = kMark.size() + sizeof(uint32_t) + sizeof(uint64_t);
  const std::string_view body = bytes.substr(0, bytes.size() - sizeof(uint64_t));
  if (bytes.size() < kFixedSize || (bytes.size() - kFixedSize) % sizeof(Entry) != 0 || !bytes.starts_with(kMark) ||
      !bytes.ends_with(asBytes(checksum(body, checksum(shuffleStem(id)))))) {
    throw CorruptData("its index is damaged");
  }
  ByteReader reader(body.substr(kMark.size()));
  ShuffleIndex index(reader.read<uint32_t>());
  while (!reader.rest().empty()) {
    const auto entry = reader.read<Entry>();
    if (entry.partition >= index.partitionCount_) throw CorruptData("its index is damaged");
    index.append(entry.partition, {.size = entry.pageSize, .checksum = entry.checksum});
  }
  return index;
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
  std::vector<uint64_t> fingerprints(partitionCount_);
  for (const Entry& entry : entries_) {
    output.partitionBytes[entry.partition] += entry.pageSize;
    fingerprints[entry.partition] = checksum(asBytes(entry), fingerprints[entry.partition]);
  }
  output.fingerprint =
      checksum({reinterpret_cast<const char*>(fingerprints.data()), partitionCount_ * sizeof(uint64_t)});
  return output;
}

}  // namespace bobbin
