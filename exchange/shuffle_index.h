#pragma once

#include <string>
#include <vector>

#include "exchange/exchange.h"

// An attempt's output is two files: `<stem>.data`, its frames in the order written, and `<stem>.index`, which
// says where each partition's frames are. The index appears last and whole, so it also marks the output finished.
namespace bobbin {

/// `<job>/<block>/<task>-<attempt>`, relative to a shuffle or spool root.
std::string shuffleStem(const AttemptId& id);
std::string exchangeDirectory(const ExchangeContext& exchange);

struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
};

class ShuffleIndex {
 public:
  explicit ShuffleIndex(uint32_t partitionCount);
  /// Throws CorruptData, also for the sound index of another attempt.
  static ShuffleIndex decode(std::string_view bytes, const AttemptId& id);
  std::string encode(const AttemptId& id) const;

  /// Records the next frame of the data file.
  void append(uint32_t partition, const FrameHeader& frame);

  /// Partition by partition, each in the order written, with neighbours merged.
  std::vector<Extent> extents(IndexRange partitions) const;
  uint64_t dataSize() const { return dataSize_; }
  SinkOutput summarize() const;

 private:
  struct Entry {
    uint32_t partition = 0;
    uint32_t pageSize = 0;
    uint64_t checksum = 0;
  };

  uint32_t partitionCount_;
  std::vector<Entry> entries_;
  uint64_t dataSize_ = 0;
};

}  // namespace bobbin
