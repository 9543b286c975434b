#pragma once

#include <functional>
#include <future>

#include "conf/config.h"
#include "coordinator/core/events.h"
#include "coordinator/core/ports.h"
#include "coordinator/store/result_space.h"
#include "exchange/spool/spool_exchange_manager.h"

namespace bobbin {

/// Does the core's slow file work: collected blocks and results in `state_dir/jobs/<job>`, commits, and clean-up. Each
/// piece has a thread to itself, so one that hangs holds up no other job. For the event thread, unless a call says
/// otherwise.
class JobFiles : public FileWork {
 public:
  struct Hooks {
    /// Passes an event to the core, from any thread.
    std::function<void(Event)> deliver;
    /// Runs its second argument, on the event thread, once that planner has gone.
    std::function<void(PlannerId, std::function<void()>)> afterPlanner;
    /// For the event thread.
    std::function<std::vector<S3Secret>(const JobId&)> secretsOf;
  };

  JobFiles(const CoordinatorConfig& config, ResultSpace& space, Storages& storages, ExchangeManager& local,
           SpoolExchangeManager* spool, Hooks hooks);
  /// Cuts collections short, and waits for the other work.
  ~JobFiles() override;

  void openSpool(const JobId& job, const SessionId& session) override;
  void collect(Collection collection) override;
  void publish(const JobId& job, CommitSpec commit) override;
  void cleanUp(Cleanup cleanup) override;

  // These may block, and are for any thread.
  fs::path directoryOf(const JobId& job) const { return root_ / job; }
  std::vector<JobId> jobsWithFiles() const;
  void remove(const JobId& job) const { removeTree(directoryOf(job)); }

 private:
  struct Work {
    /// Set for a collection, which closing it cuts short.
    std::shared_ptr<ExchangeSource> source;
    std::shared_future<void> done;
  };

  void begin(const JobId& job, std::function<Event()> work, std::shared_ptr<ExchangeSource> source = nullptr);
  CollectionFinished copy(const Collection& collection, ExchangeSource& source) const;
  void writePages(const Collection& collection, ExchangeSource& source, const fs::path& path) const;
  /// Reaches all of S3 with this secret.
  std::unique_ptr<Storages> storagesWith(S3Secret secret) const;
  void beginCleanUp(const Cleanup& cleanup);
  void removeAllButResults(const Cleanup& cleanup, const std::vector<S3Secret>& secrets) const;

  const fs::path root_;
  const bool sync_;
  ResultSpace& space_;
  Storages& storages_;
  ExchangeManager& local_;
  SpoolExchangeManager* const spool_;
  const S3Settings s3_;
  const LakeSettings lake_;
  const Hooks hooks_;
  std::multimap<JobId, Work> underWay_;
};

}  // namespace bobbin
