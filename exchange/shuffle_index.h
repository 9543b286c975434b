#pragma once

#include <string>
#include <vector>

#include "exchange/exchange.h"
#include "storage/storage.h"

// An attempt's output is its frames in the order written, and then an index that says where each partition's are.
// Both are in one file, since making and deleting files is a large part of a tiny task's cost. The file appears whole,
// and so marks the output finished.
namespace bobbin {

/// `<job>/<block>/<task>-<attempt>.data`, relative to a shuffle or spool root.
std::string shuffleFileName(const AttemptId& id);
std::string exchangeDirectory(const ExchangeContext& exchange);

class ShuffleIndex {
 public:
  explicit ShuffleIndex(uint32_t partitionCount);
  /// Reads it from the end of the file. Throws CorruptData, also for the sound file of another attempt.
  static ShuffleIndex read(ObjectReader& file, const AttemptId& id);
  std::string encode(const AttemptId& id) const;

  /// The checksum that ends a file, which covers its index and its attempt's name.
  static uint64_t readSeal(ObjectReader& file);
  /// That of the file which this was read from.
  uint64_t seal() const { return seal_; }
  /// What its entries take, in a file or in memory.
  uint64_t entryBytes() const { return entries_.size() * sizeof(Entry); }

  /// Records the next frame of the file.
  void append(uint32_t partition, const FrameHeader& frame);

  /// Partition by partition, each in the order written, with neighbours merged.
  std::vector<Extent> extents(IndexRange partitions) const;
  SinkOutput summarize() const;

 private:
  struct Entry {
    uint32_t partition = 0;
    uint32_t pageSize = 0;
    uint64_t checksum = 0;
  };

  uint32_t partitionCount_;
  std::vector<Entry> entries_;
  uint64_t seal_ = 0;
};

}  // namespace bobbin
