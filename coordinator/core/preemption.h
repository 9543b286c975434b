#pragma once

#include "coordinator/core/job.h"

namespace bobbin {

/// A job's request for a container that found no room.
struct UnmetRequest {
  Job* job;
  ContainerRequest request;
  /// By its queue's `max_cores`, not by a lack of room.
  bool capped;
  /// Since when it has waited.
  TimePoint since;
};

/// How a claimant's share compares with what a holder would keep, were it to give up some cores.
enum class Claim : uint8_t { Weaker, Equal, Stronger };
Claim claimOn(const Job& claimant, const Job& holder, uint32_t cores);

/// Whether a container that is between tasks should go to a claimant whose claim is this.
bool shouldYield(Claim claim, const Job& holder);

/// Takes cores from running tasks for the jobs that are owed them, at no charge to those tasks.
///
/// A task that uses little memory loses nothing: its container is paused where it is. A node's paused containers may
/// hold an eighth of its memory beyond what is given out. Otherwise the task that has run for the shortest time is
/// stopped, and runs again later. After two stops it gives way only to a job that has waited for as long as its shield,
/// which each stop multiplies. So every wait ends, and every task finishes.
///
/// Jobs that cannot have equal shares take turns: one that has waited for a container may keep it for as long.
class Preemption {
 public:
  explicit Preemption(Context& context) : context_(context) {}

  /// For every tick, with the requests in the order of their claims.
  void preempt(const std::vector<UnmetRequest>& unmet);
  /// Comes before any launch, so that paused containers have first call on the room that they left.
  void resumeWhereThereIsRoom();
  /// Whether a container of `holder`, which is between tasks, should make room for a paused one.
  bool isAwaited(const Job& holder, const Container& container) const;
  bool hasPaused() const { return !paused().empty(); }
  bool hasPausedOn(const NodeName& node) const;

 private:
  /// A container that runs a task.
  struct Victim {
    Job* job = nullptr;
    Container* container = nullptr;
    /// The core time that stopping it wastes.
    Duration loss{};
    /// How long a job must have waited to stop it.
    Duration shield{};
  };

  enum class Means : uint8_t { Pause, Stop };

  /// How one node can make room for one container.
  struct Plan {
    Means means = Means::Pause;
    /// The weakest claim that it relies on.
    Claim claim = Claim::Stronger;
    Duration loss{};
    std::vector<Victim> victims;
    Resources size;
  };

  void serve(const UnmetRequest& unmet);
  std::optional<Plan> bestPlan(const UnmetRequest& unmet) const;
  std::optional<Plan> planOn(const Node& node, const UnmetRequest& unmet, const std::vector<Victim>& candidates,
                             Claim needed, uint64_t pausedMemory) const;
  std::optional<Plan> planBy(Means means, const Node& node, const UnmetRequest& unmet,
                             const std::vector<Victim>& candidates, Claim needed, uint64_t pausedMemory) const;
  void carryOut(const Plan& plan, const Job& claimant);
  std::optional<Victim> asVictim(Job& holder, Container& container) const;
  /// The running tasks of other jobs, by node, each node's cheapest first.
  std::map<NodeName, std::vector<Victim>> victimsFor(const Job& claimant) const;
  void endLongPause(Job& job, Container& container);
  /// Those that have been paused longest first.
  std::vector<std::pair<Job*, Container*>> paused() const;

  Context& context_;
};

}  // namespace bobbin
