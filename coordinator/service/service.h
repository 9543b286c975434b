#pragma once

#include <condition_variable>

#include "common/secret.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/service/node_inspector.h"
#include "coordinator/service/refusal.h"
#include "coordinator/store/grouped_journal.h"
#include "coordinator/store/result_space.h"

namespace bobbin {

struct Submission {
  JobId job;
  /// False if the idempotency key named an earlier job.
  bool isNew = false;
};

struct NodeView {
  Node node;
  bool drained = false;
};

struct QueueView {
  std::string name;
  uint64_t queuedJobs = 0;
  uint64_t runningJobs = 0;
  uint64_t cores = 0;
};

struct ClusterTotals {
  std::map<std::string, uint64_t> nodesByState;
  /// Of the connected nodes.
  Resources capacity;
  Resources used;
  uint64_t containers = 0;
  std::vector<QueueView> queues;
  Counters counters;
  uint64_t stateDirFreeBytes = 0;
};

/// All that a client can ask of the coordinator: admission, idempotency and look-ups. A front end only translates its
/// protocol to these calls.
///
/// Calls block, so they are for any thread but the event thread. They take only snapshots there, and read the history
/// and render JSON on the caller's. They throw a Refusal, a UsageError, or a NetworkError once the
/// coordinator is stopping.
class Service {
 public:
  struct Parts {
    const CoordinatorConfig& config;
    const Secret& secret;
    Store& store;
    GroupedJournal& journal;
    ResultSpace& space;
    NodeInspector& nodes;
    /// Runs its argument on the event thread, and waits for it.
    std::function<void(const std::function<void(Coordinator&)>&)> onEventThread;
    std::function<fs::path(const JobId&)> directoryOf;
  };

  explicit Service(Parts parts) : parts_(std::move(parts)) {}

  bool accepts(std::string_view token) const { return tokensMatch(token, parts_.secret.text()); }

  // Defined in jobs.cc.

  /// A new job is durable when this returns.
  Submission submit(JobSpec spec);
  /// A job is shown as JSON, since that is how the history keeps it.
  std::string jobJson(const JobId& id, bool withDetail);
  /// Summaries, newest first.
  std::vector<std::string> recentJobsJson(uint32_t limit);
  /// Returns when the job has ended, or after `patience`.
  void awaitEnd(const JobId& id, Duration patience);
  void kill(const JobId& id);
  /// The page file of a job's result, or of a statement's, counted from 1. Nothing if it succeeded without one.
  std::optional<fs::path> resultOf(const JobId& id, std::optional<uint32_t> statement = std::nullopt);
  /// For the event thread: a job has ended, or the coordinator is stopping.
  void wakeWaiters();

  // Defined in cluster.cc.

  std::vector<NodeView> nodes(uint32_t limit);
  NodeView node(const NodeName& name);
  void setDraining(const NodeName& name, bool drain);
  /// Newest first.
  std::vector<Container> containers(bool withEnded, uint32_t limit);
  Container container(const ContainerId& id);
  void killContainer(const ContainerId& id);
  /// Returns its replacement.
  Container restartContainer(const ContainerId& id);
  LogPiece readLog(const ContainerId& id, uint64_t offset);
  /// Has every node try every other's fetch port, and the path unless that is empty.
  std::vector<ProbeResult> check(const std::string& path);
  ClusterTotals totals();

 private:
  class KeyLock;

  template <typename Work>
  auto withCore(Work work) {
    std::optional<std::invoke_result_t<Work, Coordinator&>> result;
    parts_.onEventThread([&](Coordinator& core) { result.emplace(work(core)); });
    return std::move(*result);
  }
  void raise(Event event);
  /// The job that the idempotency key stands for, unless there is none or it is to be run again.
  std::optional<JobId> jobToJoin(const JobSpec& spec);
  /// Counts a submission towards `max_queued_jobs` while it is being journaled.
  void holdPlace();
  std::optional<JobStatus> liveStatus(const JobId& id, bool withDetail);
  std::optional<FinishedJob> findFinished(const JobId& id);
  FinishedJob requireFinished(const JobId& id);

  const Parts parts_;

  std::mutex keysMutex_;
  std::condition_variable keyFreed_;
  std::set<std::string> lockedKeys_;
  /// For the event thread.
  size_t placesHeld_ = 0;

  std::mutex waitersMutex_;
  std::condition_variable woken_;
  std::atomic<uint64_t> wakeUps_ = 0;
};

}  // namespace bobbin
