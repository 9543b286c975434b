#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "conf/config.h"
#include "coordinator/store/store.h"

namespace bobbin {

/// Shares out the free space of `state_dir`, so that results never take it below `min_free_space`, where every job
/// would be refused. Calls block. Thread-safe.
class ResultSpace {
 public:
  struct Disk {
    std::function<uint64_t()> freeBytes;
    std::function<void(const JobId&)> removeFilesOf;
  };

  /// The room for one file that is being written, which no other is given meanwhile. For one thread.
  class Claim {
   public:
    explicit Claim(ResultSpace& space) : space_(space) {}
    Claim(const Claim&) = delete;
    ~Claim() { space_.promised_ -= unwritten_; }

    /// Makes sure of room for the file's next `bytes`, or throws an `Error` of kind Disk.
    void cover(uint64_t bytes);
    /// Those bytes, which were covered, are on the disk now.
    void wrote(uint64_t bytes);

   private:
    ResultSpace& space_;
    uint64_t written_ = 0;
    uint64_t unwritten_ = 0;
  };

  ResultSpace(const CoordinatorConfig& config, Store& store, Disk disk)
      : config_(config), store_(store), disk_(std::move(disk)) {}

  /// The free bytes, after evicting the largest results if that brings them back to `min_free_space`.
  uint64_t makeRoomForJobs();

 private:
  void promise(uint64_t bytes, uint64_t fileBytes);

  // These need the mutex.
  uint64_t unpromisedBytes() const;
  void evict(uint64_t shortage, uint64_t newcomerBytes);

  const CoordinatorConfig& config_;
  Store& store_;
  const Disk disk_;
  std::mutex mutex_;
  /// To claims, and not yet written.
  std::atomic<uint64_t> promised_ = 0;
};

}  // namespace bobbin
