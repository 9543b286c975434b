#pragma once

#include <mutex>

#include "exchange/index_cache.h"
#include "storage/storage.h"

namespace bobbin {

/// Writes an attempt's file below `root`, in its exchange's directory, which must exist. Nothing is synced:
/// checksums catch what a power cut loses, and the task runs again.
class FileSink : public ExchangeSink {
 public:
  FileSink(Storage& storage, const std::string& root, SinkInstanceHandle instance);

  void add(uint32_t partitionId, std::string_view page) override;
  SinkOutput finish() override;
  void abort() override;

 private:
  void requireOpen() const;

  Storage& storage_;
  const SinkInstanceHandle instance_;
  const std::string path_;
  std::mutex mutex_;
  bool isOpen_ = true;
  /// Made for the first page.
  std::unique_ptr<ObjectWriter> file_;
  ShuffleIndex index_;
};

/// Where some partitions of a finished attempt lie.
struct ShuffleSlice {
  std::unique_ptr<ObjectReader> data;
  std::vector<Extent> extents;

  /// Nothing if there is no such finished attempt. Throws CorruptData if its file is damaged.
  static std::optional<ShuffleSlice> find(Storage& storage, IndexCache& indexes, const std::string& root,
                                          const AttemptId& id, IndexRange partitions);
};

/// The Error for output that is missing or damaged.
[[noreturn]] void throwOutputLost(const AttemptId& producer, std::string_view reason);
/// The Error for a write that the disk refused.
[[noreturn]] void throwDiskError(const std::system_error& error, const fs::path& path);

}  // namespace bobbin
