#pragma once

#include "coordinator/core/preemption.h"

namespace bobbin {

/// Shares the cluster among jobs: among queues by weight, then equally among a queue's users, and among their jobs. A
/// container changes hands when it is idle or between two tasks, and a job that waits too long for that gets one by
/// Preemption.
class FairShare {
 public:
  explicit FairShare(Context& context);

  /// The queue of that name, or the first for no name; null if there is none.
  JobQueue* findQueue(const std::string& name);
  std::vector<JobQueue>& queues() { return queues_; }
  const std::vector<JobQueue>& queues() const { return queues_; }

  /// Starts the queued jobs that may start.
  void admit();
  /// Launches containers for the jobs that are owed them, and frees idle ones that stand in their way.
  void allocate();
  void tick() { preemption_.preempt(unmet_); }
  /// Whether a container that asks for a task should give up its place instead.
  bool mustYield(const Job& job, const Container& container) const;

 private:
  using Unmet = UnmetRequest;

  void admit(JobQueue& queue);
  /// Whether `left` has the better claim to the next container.
  bool isOwedBefore(const Job& left, const Job& right) const;
  /// Whether moving the container from `holder` to `claimant` makes shares fairer.
  bool isOwed(const Job& claimant, const Job& holder, const Container& container) const;
  /// False when the job can get nothing more for now.
  bool grantOne(Job& job);
  void reserveIfLarge(const Unmet& unmet);
  bool wouldHelp(const Unmet& unmet, const Job& holder, const Container& container) const;
  void freeIdleContainers();
  bool enoughAreStopping() const;

  Context& context_;
  std::vector<JobQueue> queues_;
  Preemption preemption_;
  /// From the latest `allocate`.
  std::vector<Unmet> unmet_;
  /// A node that is being emptied for `reservedFor_`, whose request single freed containers would never meet.
  NodeName reserved_;
  std::optional<Unmet> reservedFor_;
};

}  // namespace bobbin
