#include "exchange/spool/spool_source.h"

#include "common/units.h"
#include "exchange/block_codec.h"

namespace bobbin {
namespace {

constexpr size_t kSinksAhead = 32;
constexpr uint64_t kRunBytes = kMiB;

/// One request for extents whose gaps cost less than another would.
std::vector<Extent> joinedIfClose(std::vector<Extent> extents) {
  constexpr uint64_t kCheapGap = 64 * kKiB;
  std::ranges::sort(extents, {}, &Extent::offset);
  std::vector<Extent> joined;
  for (const Extent& extent : extents) {
    if (joined.empty() || extent.offset > joined.back().end() + std::min(kCheapGap, extent.size))
      joined.push_back(extent);
    joined.back().size = extent.end() - joined.back().offset;
  }
  return joined;
}

}  // namespace

void SpoolSource::openSinks() {
  const std::launch when = isS3Path(root_) ? std::launch::async : std::launch::deferred;
  for (std::optional<PendingSink> sink; openings_.size() < kSinksAhead && (sink = peekSink()); popSink()) {
    openings_.push_back({sink->id, std::async(when, [this, sink] {
                           return ShuffleSlice::find(storage_, indexes_, root_, sink->id, sink->partitions);
                         })});
  }
}

void SpoolSource::addRunsOfNextSink() {
  Opening opening = std::move(openings_.front());
  openings_.pop_front();
  openSinks();
  std::optional<ShuffleSlice> slice;
  try {
    slice = opening.slice.get();
  } catch (const CorruptData& error) {
    throwOutputLost(opening.sink, error.what());
  }
  if (!slice) throwOutputLost(opening.sink, "it is gone from the spool " + root_);
  const std::shared_ptr<ObjectReader> file = std::move(slice->data);
  uint64_t left = totalSize(slice->extents);
  uint64_t room = 0;
  for (Extent extent : slice->extents) {
    while (extent.size > 0) {
      if (room == 0) {
        room = std::min(left, kRunBytes);
        left -= room;
        runs_.push_back({opening.sink, file, {}, left});
      }
      const uint64_t size = std::min(extent.size, room);
      runs_.back().extents.push_back({extent.offset, size});
      extent = {extent.offset + size, extent.size - size};
      room -= size;
    }
  }
}

void SpoolSource::readAhead() {
  const auto isNextOpen = [&] {
    return !openings_.empty() && openings_.front().slice.wait_for(Duration::zero()) == std::future_status::ready;
  };
  while (bytesAhead_ < readAheadBytes_ && runsAhead_ < 2 * kSinksAhead) {
    if (runsAhead_ < runs_.size()) {
      Run& run = runs_[runsAhead_++];
      run.ahead = run.file->expect(joinedIfClose(run.extents));
      bytesAhead_ += totalSize(run.extents);
    } else if (isNextOpen()) {
      addRunsOfNextSink();
    } else {
      return;
    }
  }
}

bool SpoolSource::loadNextRun() {
  openSinks();
  while (runs_.empty() && !openings_.empty()) addRunsOfNextSink();
  if (runs_.empty()) return false;
  readAhead();
  current_ = std::move(runs_.front());
  runs_.pop_front();
  bytes_.resize(totalSize(current_.extents));
  --runsAhead_;
  bytesAhead_ -= bytes_.size();
  try {
    std::span<char> rest = bytes_;
    for (const Extent& extent : current_.extents) {
      current_.file->readAt(rest.first(extent.size), extent.offset);
      rest = rest.subspan(extent.size);
    }
  } catch (const std::exception& error) {
    throwOutputLost(current_.sink, error.what());
  }
  current_.ahead = nullptr;
  unread_ = bytes_;
  readAhead();
  return true;
}

void SpoolSource::consume(std::span<char> buffer) {
  while (!buffer.empty() && (!unread_.empty() || loadNextRun())) {
    const size_t count = unread_.copy(buffer.data(), buffer.size());
    unread_.remove_prefix(count);
    buffer = buffer.subspan(count);
  }
}

std::optional<Page> SpoolSource::readPage() {
  if (unread_.empty() && !loadNextRun()) return std::nullopt;
  try {
    const uint64_t leftOfSink = unread_.size() + current_.following;
    return decompressBlock(readFrame([&](std::span<char> buffer) { consume(buffer); }, leftOfSink).view());
  } catch (const CorruptData& error) {
    throwOutputLost(current_.sink, error.what());
  }
}

}  // namespace bobbin
