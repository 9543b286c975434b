#include "coordinator/core/task_scheduler.h"

#include "coordinator/core/job.h"

namespace bobbin {

void TaskScheduler::add(Task& task) {
  if (task.state() == Task::State::Waiting) {
    waiting_.insert(&task);
  } else if (task.isPicky()) {
    picky_.insert(&task);
  } else {
    plain_.insert(&task);
    if (!task.preferredNode().empty()) plainByNode_[task.preferredNode()].insert(&task);
  }
}

void TaskScheduler::remove(Task& task) {
  waiting_.erase(&task);
  picky_.erase(&task);
  if (plain_.erase(&task) > 0 && !task.preferredNode().empty()) plainByNode_[task.preferredNode()].erase(&task);
}

void TaskScheduler::reviewWaiting() {
  for (Task* task : std::vector(waiting_.begin(), waiting_.end())) task->review();
}

void TaskScheduler::launch(const ContainerId& id, const NodeName& node, Resources resources) {
  Context& context = job_.context();
  Container& container = context.resources.addContainer({.id = id,
                                                         .node = node,
                                                         .job = job_.id(),
                                                         .resources = resources,
                                                         .launchedAt = context.now,
                                                         .lastHeard = context.now,
                                                         .startedAt = context.ports.clock.wallTime()});
  containers_[id] = launching_[id] = &container;
  cores_ += resources.cores;
  ++context.counters.containersLaunched;
  context.raised.emplace_back(ContainerLauncherEvent{ContainerLauncherEvent::Type::CONTAINER_REMOTE_LAUNCH,
                                                     node,
                                                     {id, job_.id(), resources, job_.spec().workingDirectory}});
}

void TaskScheduler::withdraw(Container& container) {
  if (container.endsAs) return;
  launching_.erase(container.id);
  idle_.erase(container.id);
  cores_ -= container.resources.cores;
}

void TaskScheduler::stop(Container& container, ContainerState endsAs, const std::string& reason) {
  if (container.endsAs) return;
  withdraw(container);
  job_.context().resources.markStopping(container, endsAs, reason);
  job_.context().raised.emplace_back(
      ContainerLauncherEvent{ContainerLauncherEvent::Type::CONTAINER_REMOTE_CLEANUP, container.node, {container.id}});
}

void TaskScheduler::containerIsIdle(Container& container) {
  launching_.erase(container.id);
  idle_[container.id] = &container;
}

template <typename Pick>
void TaskScheduler::assignEach(const Tasks& candidates, Pick pick) {
  for (auto idle = idle_.begin(); idle != idle_.end() && !candidates.empty();) {
    Task* task = pick(*idle->second);
    if (!task) {
      ++idle;
    } else if (task->start(*idle->second)) {
      idle = idle_.erase(idle);
    }
  }
}

void TaskScheduler::assign() {
  const ResourceManager& resources = job_.context().resources;
  const ContainerRequest usual = job_.containerRequest();
  const auto firstPicky = [&](bool speculative) {
    return [&, speculative](const Container& container) -> Task* {
      for (Task* task : picky_) {
        const ContainerRequest request = task->containerRequest();
        if (request.speculative == speculative && resources.suits(container, request)) return task;
      }
      return nullptr;
    };
  };
  const auto firstLocal = [&](const Container& container) -> Task* {
    const auto local = plainByNode_.find(container.node);
    if (local == plainByNode_.end() || local->second.empty() || !resources.suits(container, usual)) return nullptr;
    Task* task = *local->second.begin();
    return task->block().id() == (*plain_.begin())->block().id() ? task : nullptr;
  };
  const auto first = [&](const Container& container) {
    return resources.suits(container, usual) ? *plain_.begin() : nullptr;
  };

  size_t waitingBefore = 0;
  // A task that finds an input gone goes back to waiting and queues that input's producer, so look again.
  do {
    waitingBefore = waiting_.size();
    assignEach(picky_, firstPicky(false));
    assignEach(plain_, firstLocal);
    assignEach(plain_, first);
  } while (waiting_.size() != waitingBefore);
  assignEach(picky_, firstPicky(true));
}

std::vector<Task*> TaskScheduler::unserved() const {
  if (picky_.empty()) return plain_.size() > launching_.size() ? std::vector{*plain_.begin()} : std::vector<Task*>();

  // Looking further would cost more than it could find: picky tasks mostly want the same.
  constexpr size_t kMaxListed = 8;
  const ResourceManager& resources = job_.context().resources;
  std::map<ContainerId, Container*> spare = launching_;
  std::vector<Task*> tasks;
  for (Task* task : picky_) {
    const ContainerRequest request = task->containerRequest();
    const auto match =
        std::ranges::find_if(spare, [&](const auto& entry) { return resources.suits(*entry.second, request); });
    if (match != spare.end()) {
      spare.erase(match);
    } else if (tasks.push_back(task); tasks.size() == kMaxListed) {
      break;
    }
  }
  if (plain_.size() > spare.size()) tasks.push_back(*plain_.begin());
  std::ranges::stable_partition(tasks, [](const Task* task) { return task->state() != Task::State::Running; });
  return tasks;
}

bool TaskScheduler::hasContainerSuiting(const ContainerRequest& request) const {
  return std::ranges::any_of(containers_, [&](const auto& entry) {
    return !entry.second->endsAs && job_.context().resources.suits(*entry.second, request);
  });
}

}  // namespace bobbin
