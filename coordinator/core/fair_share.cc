#include "coordinator/core/fair_share.h"

#include <fmt/format.h>

namespace bobbin {
namespace {

/// Jobs that cannot have equal shares take turns, each for at least this long.
constexpr std::chrono::milliseconds kTurn(500);

}  // namespace

void FairShare::admit() {
  std::map<const QueueConfig*, uint32_t> running;
  for (const Job& job : jobs_) {
    if (job.state() == Job::State::Running || job.state() == Job::State::Committing) ++running[&job.queue()];
  }
  for (Job& job : jobs_) {
    if (job.state() != Job::State::Queued) continue;
    const QueueConfig& queue = job.queue();
    if (running[&queue] >= queue.maxRunningJobs) {
      job.setWaitingFor(fmt::format("the queue {} is at its max_running_jobs of {}", queue.name, queue.maxRunningJobs));
      continue;
    }
    ++running[&queue];
    if (!context_.resources.findCapable({})) {
      job.setWaitingFor("no node is available");
    } else if (job.awaitsRejoiningNodes()) {
      job.setWaitingFor("nodes are rejoining after a restart of the coordinator");
    } else {
      job.start();
      job.settle();
    }
  }
}

uint32_t FairShare::coresOf(const QueueConfig& queue) const {
  uint32_t cores = 0;
  for (const Job& job : jobs_) cores += &job.queue() == &queue ? job.scheduler().cores() : 0;
  return cores;
}

bool FairShare::isOwedBefore(const Job& left, const Job& right) const {
  const auto claim = [&](const Job& job, const Job& other) {
    return std::tuple(uint64_t{coresOf(job.queue())} * other.queue().weight, job.scheduler().cores(), job.lastGrant);
  };
  return claim(left, right) < claim(right, left);
}

bool FairShare::isOwed(const Job& claimant, const Job& holder, const Container& container) const {
  const uint32_t moved = container.resources.cores;
  const bool sameQueue = &claimant.queue() == &holder.queue();
  const uint64_t has = sameQueue ? claimant.scheduler().cores() : coresOf(claimant.queue());
  const uint64_t keeps = (sameQueue ? holder.scheduler().cores() : coresOf(holder.queue())) - moved;
  const uint64_t claimantLoad = has * holder.queue().weight;
  const uint64_t holderLoad = keeps * claimant.queue().weight;
  return claimantLoad < holderLoad || (claimantLoad == holderLoad && context_.now - container.launchedAt >= kTurn);
}

void FairShare::allocate() {
  unmet_.clear();
  reserved_.clear();
  reservedFor_.reset();
  std::vector<Job*> claimants;
  for (Job& job : jobs_) {
    if (job.state() != Job::State::Running) continue;
    job.setWaitingFor("");
    if (job.scheduler().queuedCount() > 0) claimants.push_back(&job);
  }
  while (!claimants.empty()) {
    const auto next = std::ranges::min_element(claimants, [&](Job* a, Job* b) { return isOwedBefore(*a, *b); });
    if (!grantOne(**next)) claimants.erase(next);
  }
  freeIdleContainers();
}

bool FairShare::grantOne(Job& job) {
  const QueueConfig& queue = job.queue();
  std::optional<Unmet> unmet;
  for (Task* task : job.scheduler().unserved()) {
    const ContainerRequest request = task->containerRequest();
    const Node* room = context_.resources.findRoom(request, reserved_);
    const bool capped =
        uint64_t{coresOf(queue)} + (room ? ResourceManager::sizeOn(*room, request).cores : 1) > queue.maxCores;
    if (!capped && task->block().allocateContainers(request, reserved_)) {
      job.lastGrant = ++grants_;
      return true;
    }
    if (request.speculative || unmet) continue;
    unmet = {&job, request, capped};
  }
  if (!unmet) return false;

  if (job.scheduler().cores() == 0) {
    if (unmet->capped) {
      job.setWaitingFor(fmt::format("the queue {} is at its max_cores of {}", queue.name, queue.maxCores));
    } else {
      job.setWaitingFor(context_.resources.findCapable(unmet->request) ? "other jobs hold the cluster's containers"
                                                                       : "no node is available");
    }
  }
  if (!unmet->capped) reserveIfLarge(*unmet);
  unmet_.push_back(*unmet);
  return false;
}

void FairShare::reserveIfLarge(const Unmet& unmet) {
  if (reservedFor_ || (!unmet.request.memory && !unmet.request.cores)) return;
  const Node* node = context_.resources.findCapable(unmet.request);
  if (!node || ResourceManager::sizeOn(*node, {}).covers(ResourceManager::sizeOn(*node, unmet.request))) return;
  if (unmet.job->scheduler().hasContainerSuiting(unmet.request)) return;
  reserved_ = node->info.name;
  reservedFor_ = unmet;
}

bool FairShare::enoughAreStopping() const {
  size_t wanted = 0;
  for (const Unmet& unmet : unmet_) wanted += unmet.job->scheduler().queuedCount();
  return context_.resources.stoppingCount() >= wanted;
}

bool FairShare::wouldHelp(const Unmet& unmet, const Job& holder, const Container& container) const {
  if (unmet.capped) return &unmet.job->queue() == &holder.queue();
  return context_.resources.permits(*context_.resources.findNode(container.node), unmet.request);
}

void FairShare::freeIdleContainers() {
  if (unmet_.empty()) return;
  for (Job& job : jobs_) {
    for (const auto& [id, container] : std::map(job.scheduler().idleContainers())) {
      const auto helps = [&](const Unmet& unmet) { return wouldHelp(unmet, job, *container); };
      if (container->node == reserved_ || (!enoughAreStopping() && std::ranges::any_of(unmet_, helps))) {
        job.scheduler().stop(*container, ContainerState::Exited, "it was idle while other work waited");
      }
    }
  }
}

bool FairShare::mustYield(const Job& job, const Container& container) const {
  // Every container runs at least one task, so that taking turns always makes progress.
  if (container.tasksEnded == 0) return false;
  if (reservedFor_ && container.node == reserved_) return true;
  return !enoughAreStopping() && std::ranges::any_of(unmet_, [&](const Unmet& unmet) {
    return unmet.job != &job && wouldHelp(unmet, job, container) && isOwed(*unmet.job, job, container);
  });
}

}  // namespace bobbin
