#include "coordinator/core/fair_share.h"

#include <fmt/format.h>

namespace bobbin {
namespace {

/// Jobs that cannot have equal shares take turns, each for at least this long.
constexpr std::chrono::milliseconds kTurn(500);
/// A job that had to preempt keeps an idle container for this long, or it would have to wait again for each block.
constexpr std::chrono::milliseconds kPlanningGap(300);

}  // namespace

FairShare::FairShare(Context& context) : context_(context), preemption_(context) {
  for (const QueueConfig& config : context.config.queues) queues_.push_back({config});
}

JobQueue* FairShare::findQueue(const std::string& name) {
  for (JobQueue& queue : queues_) {
    if (name.empty() || queue.config.name == name) return &queue;
  }
  return nullptr;
}

void FairShare::admit() {
  for (JobQueue& queue : queues_) {
    if (!queue.waiting.empty() && queue.runningJobs < queue.config.maxRunningJobs) admit(queue);
  }
}

void FairShare::admit(JobQueue& queue) {
  struct Line {
    UserShare* user;
    JobLine::iterator next;
    uint32_t placesKept = 0;
  };
  std::vector<Line> lines;
  for (auto& [name, user] : queue.users) {
    if (!user.waiting.empty()) lines.push_back({&user, user.waiting.begin()});
  }
  const auto claim = [](const Line& line) {
    return std::pair(line.user->runningJobs + line.placesKept, line.next->first);
  };
  // A job that must wait for nodes keeps its place, so that it is not overtaken.
  uint32_t placesKept = 0;
  while (!lines.empty() && queue.runningJobs + placesKept < queue.config.maxRunningJobs) {
    const auto line = std::ranges::min_element(lines, {}, claim);
    Job& job = *line->next->second;
    ++line->next;
    if (std::string reason = job.reasonToWait(); !reason.empty()) {
      job.setWaitingFor(std::move(reason));
      ++placesKept;
      ++line->placesKept;
    } else {
      job.start();
      job.advance();
    }
    if (line->next == line->user->waiting.end()) lines.erase(line);
  }
}

bool FairShare::isOwedBefore(const Job& left, const Job& right) const {
  const auto claim = [&](const Job& job, const Job& other) {
    const uint64_t queueLoad = uint64_t{job.queue().cores} * other.queue().config.weight;
    return std::tuple(queueLoad, job.userShare().cores, job.scheduler().cores(), job.standsBack(), job.share.lastGrant);
  };
  return claim(left, right) < claim(right, left);
}

bool FairShare::isOwed(const Job& claimant, const Job& holder, const Container& container) const {
  const Claim claim = claimOn(claimant, holder, container.resources.cores);
  if (claim == Claim::Equal && context_.now - container.launchedAt < kTurn) return false;
  return shouldYield(claim, holder);
}

void FairShare::allocate() {
  unmet_.clear();
  reserved_.clear();
  reservedFor_.reset();
  preemption_.resumeWhereThereIsRoom();
  std::vector<Job*> claimants;
  for (const auto& [order, job] : context_.activeJobs) {
    if (job->state() != Job::State::Running) continue;
    job->setWaitingFor("");
    if (job->scheduler().queuedCount() > 0) {
      claimants.push_back(job);
    } else {
      job->share.unmetSince.reset();
    }
    if (job->scheduler().cores() == 0 && !job->scheduler().pausedContainers().empty()) {
      job->setWaitingFor("its tasks are paused for other jobs");
    }
  }
  // Only a grant changes the order.
  while (!claimants.empty()) {
    std::ranges::stable_sort(claimants, [&](const Job* left, const Job* right) { return isOwedBefore(*left, *right); });
    const auto served = std::ranges::find_if(claimants, [&](Job* job) { return grantOne(*job); });
    claimants.erase(claimants.begin(), served);
  }
  freeIdleContainers();
}

bool FairShare::grantOne(Job& job) {
  const QueueConfig& queue = job.queue().config;
  std::optional<Unmet> unmet;
  for (Task* task : job.scheduler().unserved()) {
    ContainerRequest request = task->containerRequest();
    request.mostCores = queue.maxCores - std::min(job.queue().cores, queue.maxCores);
    const bool capped = request.mostCores < request.cores.value_or(1);
    if (!capped && task->block().allocateContainers(request, reserved_)) {
      job.share.lastGrant = context_.uniqueNumber();
      return true;
    }
    if (request.speculative || unmet) continue;
    unmet = {&job, request, capped};
  }
  if (!unmet) {
    job.share.unmetSince.reset();
    return false;
  }
  if (!job.share.unmetSince) job.share.unmetSince = context_.now;
  unmet->since = *job.share.unmetSince;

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
  if (unmet_.empty() && !preemption_.hasPaused()) return;
  for (Job* holder : context_.activeJobs | std::views::values) {
    Job& job = *holder;
    for (const auto& [id, container] : std::map(job.scheduler().idleContainers())) {
      const auto helps = [&](const Unmet& unmet) { return wouldHelp(unmet, job, *container); };
      if (job.share.preemptionsWon > 0 && context_.now - container->idleSince < kPlanningGap) continue;
      const bool isWanted = container->node == reserved_ || preemption_.hasPausedOn(container->node) ||
                            (!enoughAreStopping() && std::ranges::any_of(unmet_, helps));
      if (isWanted) {
        job.scheduler().stop(*container, ContainerState::Exited, "it was idle while other work waited");
      }
    }
  }
}

bool FairShare::mustYield(const Job& job, const Container& container) const {
  // Every container runs at least one task, so that taking turns always makes progress.
  if (container.tasksEnded == 0) return false;
  if (container.pause || (reservedFor_ && container.node == reserved_)) return true;
  if (preemption_.isAwaited(job, container)) return true;
  return !enoughAreStopping() && std::ranges::any_of(unmet_, [&](const Unmet& unmet) {
    return unmet.job != &job && wouldHelp(unmet, job, container) && isOwed(*unmet.job, job, container);
  });
}

}  // namespace bobbin
