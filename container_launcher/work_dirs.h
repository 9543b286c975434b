#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "common/background.h"
#include "conf/config.h"

namespace bobbin {

/// The agent's directories. Each has `shuffle/<job>` and `spill/<container>`; the first also has `logs`.
/// Slow work happens on threads of its own, so that a sick disk cannot stop heartbeats. For one thread.
class WorkDirs {
 public:
  /// Locks them, and removes what containers of an earlier agent left but their finished output and logs.
  explicit WorkDirs(const AgentConfig& config);
  /// Finishes the removals that were asked for.
  ~WorkDirs() { remover_.join(); }

  /// Differs once the directories have lost their content.
  const std::string& storageId() const { return storageId_; }
  std::vector<fs::path> shuffleRoots() const;
  fs::path logOf(const ContainerId& container) const;

  /// Takes the healthy directories in turn, and notes that the job may have files from now on.
  fs::path chooseFor(const JobId& job);
  std::vector<JobId> jobsWithFiles() const { return {jobs_.begin(), jobs_.end()}; }
  void removeJob(const JobId& job);
  void removeExchange(const JobId& job, BlockId block);
  void remove(const fs::path& path);

  /// Starts a check of the disks and of the limits on logs, unless one is under way.
  void inspect(std::set<ContainerId> liveContainers);
  /// Why no directory can take work; empty if one can.
  std::string problem() const;
  /// The bytes that all of them have above `min_free_space`; negative if they are short.
  int64_t room() const { return room_; }
  /// Each job's shuffle files; measured only while the room is short.
  std::vector<DiskUse> use() const;

 private:
  void measureRoom();
  void checkDisks();
  void pruneLogs(const std::set<ContainerId>& liveContainers) const;

  const AgentConfig& config_;
  std::vector<Fd> locks_;
  std::string storageId_;
  std::set<JobId> jobs_;
  size_t turn_ = 0;
  uint64_t inspections_ = 0;

  mutable std::mutex mutex_;
  /// By directory; empty for a healthy one.
  std::vector<std::string> problems_;
  std::vector<DiskUse> use_;
  std::atomic<int64_t> room_ = 0;
  std::atomic<bool> inspecting_ = false;
  /// One thread each, so work runs in the order given.
  ThreadPool inspector_{1};
  ThreadPool remover_{1};
};

}  // namespace bobbin
