#pragma once

#include <future>

#include "exchange/queued_source.h"
#include "exchange/shuffle_file.h"

namespace bobbin {

/// Reads sinks in order from a spool. On S3 it opens many at once, and has their pages fetched ahead.
class SpoolSource : public QueuedSource {
 public:
  SpoolSource(Storage& storage, IndexCache& indexes, std::string root, uint64_t readAheadBytes)
      : storage_(storage), indexes_(indexes), root_(std::move(root)), readAheadBytes_(readAheadBytes) {}

 private:
  struct Opening {
    AttemptId sink;
    std::future<std::optional<ShuffleSlice>> slice;
  };

  /// Some of one sink's bytes, which may begin or end in a frame.
  struct Run {
    AttemptId sink;
    std::shared_ptr<ObjectReader> file;
    std::vector<Extent> extents;
    /// How many of the sink's bytes follow.
    uint64_t following = 0;
    Prefetch ahead;
  };

  void begin() override { openSinks(); }
  std::optional<Page> readPage() override;
  void openSinks();
  void addRunsOfNextSink();
  void readAhead();
  /// False when there is none.
  bool loadNextRun();
  void consume(std::span<char> buffer);

  Storage& storage_;
  IndexCache& indexes_;
  const std::string root_;
  const uint64_t readAheadBytes_;
  std::deque<Opening> openings_;
  std::deque<Run> runs_;
  /// How many of the first runs are being fetched, and their size.
  size_t runsAhead_ = 0;
  uint64_t bytesAhead_ = 0;
  Run current_;
  std::string bytes_;
  std::string_view unread_;
};

}  // namespace bobbin
