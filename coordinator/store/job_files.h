#pragma once

#include <functional>
#include <set>

#include "conf/config.h"
#include "coordinator/core/events.h"
#include "coordinator/core/ports.h"
#include "exchange/spool/spool_exchange_manager.h"

namespace bobbin {

/// Does the core's slow file work on other threads: collected blocks and results in `state_dir/jobs/<job>`, commits,
/// and clean-up. Thread-safe.
class JobFiles : public JobStore {
 public:
  struct Hooks {
    /// Passes an event to the core, from any thread.
    std::function<void(Event)> deliver;
    /// Runs its argument once the job's planner, which makes staging directories, is gone.
    std::function<void(const JobId&, std::function<void()>)> afterPlanner;
  };

  JobFiles(const CoordinatorConfig& config, Storages& storages, ExchangeManager& local, SpoolExchangeManager* spool,
           Hooks hooks);
  ~JobFiles() override;

  void collect(Collection collection) override;
  void publish(const JobId& job, CommitSpec commit) override;
  void cleanUp(Cleanup cleanup) override;

  fs::path directoryOf(const JobId& job) const { return root_ / job; }
  std::vector<JobId> jobsWithFiles() const;
  void remove(const JobId& job);

 private:
  /// One collection under way.
  struct Copy {
    JobId job;
    std::unique_ptr<ExchangeSource> source;
  };

  void copy(const Collection& collection, ExchangeSource& source, const fs::path& path) const;
  void removeAllButResult(const Cleanup& cleanup);

  const fs::path root_;
  const bool sync_;
  Storages& storages_;
  ExchangeManager& local_;
  SpoolExchangeManager* const spool_;
  const Hooks hooks_;

  std::mutex mutex_;
  std::condition_variable copyEnded_;
  std::set<std::shared_ptr<Copy>> copies_;
  Worker collectors_{64};
  Worker publisher_;
  Worker cleaners_{8};
};

}  // namespace bobbin
