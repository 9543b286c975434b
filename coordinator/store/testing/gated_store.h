#pragma once

#include <condition_variable>

#include "common/secret.h"
#include "coordinator/store/sqlite_store.h"

namespace bobbin {

/// A state directory that goes with its owner.
struct ScratchState {
  ScratchState() {
    config.stateDir = fs::temp_directory_path() / ("bobbin-state-" + randomHex(8));
    config.sync = false;
    config.minFreeSpace = 0;
    fs::create_directories(config.stateDir);
  }
  ScratchState(const ScratchState&) = delete;
  ~ScratchState() { removeTree(config.stateDir); }

  CoordinatorConfig config;
};

/// A real store whose writes a test can hold up, or fail. Thread-safe.
class GatedStore : public SqliteStore {
 public:
  enum class Gate : uint8_t { Open, Closed, Failing, LosingReplies };

  using SqliteStore::SqliteStore;

  void set(Gate gate) {
    const std::lock_guard lock(mutex_);
    gate_ = gate;
    changed_.notify_all();
  }

  void awaitHeldWrite() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return held_ > 0; });
  }

  size_t syncs() {
    const std::lock_guard lock(mutex_);
    return syncs_;
  }

  void write(std::span<const StoreWrite> batch, Durability durability) override {
    std::unique_lock lock(mutex_);
    ++held_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return gate_ != Gate::Closed; });
    --held_;
    if (gate_ == Gate::Failing) throw Error(ErrorKind::Disk, "the disk is full");
    // As a store across a network must, it skips what has landed before.
    while (!batch.empty() && batch.front().position <= landed_) batch = batch.subspan(1);
    SqliteStore::write(batch, durability);
    if (!batch.empty()) landed_ = batch.back().position;
    if (gate_ == Gate::LosingReplies) throw Error(ErrorKind::Disk, "the reply was lost");
    if (durability == Durability::Synced) ++syncs_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  Gate gate_ = Gate::Open;
  size_t held_ = 0;
  size_t syncs_ = 0;
  JournalPosition landed_ = 0;
};

}  // namespace bobbin
