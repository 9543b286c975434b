#include "coordinator/core/preemption.h"

#include "common/log.h"

namespace bobbin {
namespace {

/// A task runs for at least this long before it is preempted, or paused again.
constexpr Duration kShortestRun = std::chrono::milliseconds(500);
/// A pause that lasts longer is for no short query, and must end.
constexpr Duration kLongestPause = std::chrono::seconds(10);
/// Among jobs with equal claims, a newcomer gets this many chances to finish at once. Then it waits for a whole turn.
constexpr uint32_t kQuickPreemptions = 3;

/// The memory that it would hold while paused. Its last report is a moment old, hence the margin.
uint64_t footprintOf(const Container& container) {
  const uint64_t peak = container.peakMemoryBytes;
  return peak == 0 ? container.resources.memory : peak + peak / 4;
}

/// The cores of the share by which `job` competes with `other`: its queue's, its user's, or its own.
uint32_t coresAgainst(const Job& job, const Job& other) {
  if (&job.queue() != &other.queue()) return job.queue().cores;
  return &job.userShare() == &other.userShare() ? job.scheduler().cores() : job.userShare().cores;
}

}  // namespace

Claim claimOn(const Job& claimant, const Job& holder, uint32_t cores) {
  const uint64_t has = coresAgainst(claimant, holder);
  const uint64_t keeps = coresAgainst(holder, claimant) - cores;
  const uint64_t claimantLoad = has * holder.queue().config.weight;
  const uint64_t holderLoad = keeps * claimant.queue().config.weight;
  if (claimantLoad == holderLoad) return claimant.standsBack() ? Claim::Weaker : Claim::Equal;
  return claimantLoad < holderLoad ? Claim::Stronger : Claim::Weaker;
}

bool shouldYield(Claim claim, const Job& holder) {
  return claim == Claim::Stronger || (claim == Claim::Equal && holder.context().now >= holder.share.turnEndsAt);
}

std::vector<std::pair<Job*, Container*>> Preemption::paused() const {
  std::vector<std::pair<Job*, Container*>> all;
  for (const auto& [order, job] : context_.activeJobs) {
    for (const auto& [id, container] : job->scheduler().pausedContainers()) all.emplace_back(job, container);
  }
  std::ranges::stable_sort(all, {}, [](const auto& entry) { return entry.second->pause->since; });
  return all;
}

void Preemption::preempt(const std::vector<UnmetRequest>& unmet) {
  for (const auto& [job, container] : paused()) endLongPause(*job, *container);
  if (!context_.config.preemption) return;
  for (const UnmetRequest& each : unmet) {
    if (each.job->state() != Job::State::Running) continue;
    if (context_.now - each.since >= context_.config.preemptAfter) serve(each);
  }
}

void Preemption::serve(const UnmetRequest& unmet) {
  // Each costs a look at every container, so a large claim is met over several ticks.
  constexpr size_t kMostPerTick = 16;
  Job& job = *unmet.job;
  const Duration waited = context_.now - unmet.since;
  for (size_t served = 0; job.scheduler().unservedCount() > 0; ++served) {
    if (served == kMostPerTick) return;
    const std::optional<Plan> plan = bestPlan(unmet);
    if (!plan && served == 0) return;
    if (!plan) break;
    carryOut(*plan, job);
    job.scheduler().launch(context_.newContainerId(), plan->victims[0].container->node, plan->size);
    job.share.lastGrant = context_.uniqueNumber();
    job.share.turnEndsAt = context_.now + waited;
    ++job.share.preemptionsWon;
  }
  job.share.unmetSince = context_.now;
}

void Preemption::carryOut(const Plan& plan, const Job& claimant) {
  for (const auto& [holder, container, loss, shield] : plan.victims) {
    log::info(plan.means == Means::Pause ? "pausing a task for another job" : "stopping a task for another job",
              {{"job", holder->id()}, {"container", container->id}, {"for", claimant.id()}});
    ++context_.counters.preemptions;
    // A killed process frees its memory long before a new one can fill it, so its room too is free at once.
    holder->scheduler().pause(*container, plan.means == Means::Pause ? footprintOf(*container) : 0);
    if (plan.means == Means::Pause) continue;
    holder->scheduler().preempt(*container);
    // It has had a long turn, and coming straight back would make everybody wait for its next shield.
    holder->share.standsBackUntil = std::max(holder->share.standsBackUntil, context_.now + shield);
  }
}

std::map<NodeName, std::vector<Preemption::Victim>> Preemption::victimsFor(const Job& claimant) const {
  std::map<NodeName, std::vector<Victim>> byNode;
  for (const auto& [order, holder] : context_.activeJobs) {
    if (holder == &claimant || holder->state() != Job::State::Running) continue;
    for (const auto& [id, container] : holder->scheduler().containers()) {
      if (container->endsAs || container->pause || context_.now - container->runningSince < kShortestRun) continue;
      if (const std::optional<Victim> victim = asVictim(*holder, *container))
        byNode[container->node].push_back(*victim);
    }
  }
  for (auto& [node, victims] : byNode) std::ranges::stable_sort(victims, {}, &Victim::loss);
  return byNode;
}

std::optional<Preemption::Plan> Preemption::bestPlan(const UnmetRequest& unmet) const {
  const Job& claimant = *unmet.job;
  const TaskScheduler& own = claimant.scheduler();
  const bool hasNothing = !unmet.capped && own.cores() == 0 && own.pausedContainers().empty();
  const bool isStarving = hasNothing && context_.now - unmet.since > kLongestPause;
  const bool isNewcomer = hasNothing && claimant.share.preemptionsWon < kQuickPreemptions;
  const auto victims = victimsFor(claimant);

  const auto bestWith = [&](Claim needed) {
    const auto costOf = [](const Plan& plan) {
      return std::tuple(plan.means, -static_cast<int>(plan.claim), plan.loss);
    };
    std::optional<Plan> best;
    for (const auto& [name, candidates] : victims) {
      const Node& node = *context_.resources.findNode(name);
      if (!context_.resources.permits(node, unmet.request)) continue;
      std::optional<Plan> plan = planOn(node, unmet, candidates, needed, node.pausedMemory);
      if (plan && (!best || costOf(*plan) < costOf(*best))) best = std::move(plan);
    }
    return best;
  };
  std::optional<Plan> plan = bestWith(isStarving || isNewcomer ? Claim::Equal : Claim::Stronger);
  // What its queue holds may be spread too thin for a large container, or lie on nodes that this one must avoid.
  const ContainerRequest& request = unmet.request;
  const bool isPicky = request.cores > 1 || request.memory || !request.avoided.empty() || !request.barred->empty();
  if (!plan && isStarving && isPicky) plan = bestWith(Claim::Weaker);
  return plan;
}

std::optional<Preemption::Plan> Preemption::planOn(const Node& node, const UnmetRequest& unmet,
                                                   const std::vector<Victim>& candidates, Claim needed,
                                                   uint64_t pausedMemory) const {
  std::optional<Plan> plan = planBy(Means::Pause, node, unmet, candidates, needed, pausedMemory);
  return plan ? plan : planBy(Means::Stop, node, unmet, candidates, needed, pausedMemory);
}

std::optional<Preemption::Plan> Preemption::planBy(Means means, const Node& node, const UnmetRequest& unmet,
                                                   const std::vector<Victim>& candidates, Claim needed,
                                                   uint64_t pausedMemory) const {
  const JobQueue& queue = unmet.job->queue();
  ContainerRequest request = unmet.request;
  request.mostCores = queue.config.maxCores - std::min(queue.cores, queue.config.maxCores);
  Plan plan{means};
  Resources room = node.free();
  std::map<const JobQueue*, uint32_t> takenFromQueue;
  std::map<const UserShare*, uint32_t> takenFromUser;
  std::map<const Job*, uint32_t> takenFromJob;
  for (const Victim& victim : candidates) {
    const Resources& held = victim.container->resources;
    const bool sameQueue = &victim.job->queue() == &queue;
    if (!sameQueue && request.mostCores < request.cores.value_or(1)) continue;
    const bool canPause = pausedMemory + footprintOf(*victim.container) <= node.info.capacity.memory / 8;
    if (means == Means::Stop ? context_.now - unmet.since < victim.shield : !canPause) continue;
    const UserShare* user = &victim.job->userShare();
    uint32_t& taken = !sameQueue                        ? takenFromQueue[&victim.job->queue()]
                      : user == &unmet.job->userShare() ? takenFromJob[victim.job]
                                                        : takenFromUser[user];
    const Claim claim = claimOn(*unmet.job, *victim.job, taken + held.cores);
    if (claim < needed) continue;

    taken += held.cores;
    plan.claim = std::min(plan.claim, claim);
    plan.loss += victim.loss;
    plan.victims.push_back(victim);
    room = room + held;
    if (sameQueue) request.mostCores += held.cores;
    pausedMemory += footprintOf(*victim.container);
    if (const std::optional<Resources> size = ResourceManager::sizeWithin(node, room, request)) {
      plan.size = *size;
      return plan;
    }
  }
  return std::nullopt;
}

std::optional<Preemption::Victim> Preemption::asVictim(Job& holder, Container& container) const {
  if (!container.attempt) return std::nullopt;
  const auto [task, attempt] = holder.scheduler().findRunning(*container.attempt, container.id);
  if (!attempt) return std::nullopt;
  const Duration ranFor = context_.now - attempt->startedAt();
  return Victim{&holder, &container, ranFor * container.resources.cores, task->shield()};
}

void Preemption::endLongPause(Job& job, Container& container) {
  if (container.endsAs) return;
  if (!asVictim(job, container)) return job.scheduler().preempt(container);
  const Duration pausedFor = context_.now - container.pause->since;
  if (pausedFor <= kLongestPause) return;

  const Node& node = *context_.resources.findNode(container.node);
  std::vector<Victim> candidates = std::move(victimsFor(job)[container.node]);
  std::erase_if(candidates, [](const Victim& victim) { return !shouldYield(Claim::Equal, *victim.job); });
  const UnmetRequest ownRoom{
      &job, {container.resources.cores, container.resources.memory}, false, container.pause->since};
  const uint64_t pausedByOthers = node.pausedMemory - container.pause->footprint;
  if (const std::optional<Plan> plan = planOn(node, ownRoom, candidates, Claim::Equal, pausedByOthers)) {
    carryOut(*plan, job);
    job.scheduler().resume(container);
    job.share.turnEndsAt = context_.now + kLongestPause;
  } else if (job.scheduler().cores() > 0 || pausedFor > 6 * kLongestPause) {
    // The others are owed what they hold here, so the task must run again within its job's share.
    job.scheduler().preempt(container);
  }
}

void Preemption::resumeWhereThereIsRoom() {
  for (const auto& [job, container] : paused()) {
    const Resources& size = container->resources;
    const bool fitsQueue = uint64_t{job->queue().cores} + size.cores <= job->queue().config.maxCores;
    const bool fitsNode = context_.resources.findNode(container->node)->free().covers(size);
    if (fitsQueue && fitsNode) job->scheduler().resume(*container);
  }
}

bool Preemption::isAwaited(const Job& holder, const Container& container) const {
  return std::ranges::any_of(paused(), [&](const auto& entry) {
    const auto& [job, waiting] = entry;
    if (waiting->node != container.node) return false;
    return job == &holder || shouldYield(claimOn(*job, holder, container.resources.cores), holder);
  });
}

bool Preemption::hasPausedOn(const NodeName& node) const {
  return std::ranges::any_of(paused(), [&](const auto& entry) { return entry.second->node == node; });
}

}  // namespace bobbin
