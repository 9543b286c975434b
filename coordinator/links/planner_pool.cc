#include "coordinator/links/planner_pool.h"

#include <capnp/serialize-async.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/process/process.h"
#include "protocol/convert.h"

namespace bobbin {

struct PlannerPool::Planner {
  JobId job;
  uint64_t tag = 0;
  pid_t pid = 0;
  bool overMemory = false;
  std::function<void()> afterExit;
  kj::Own<kj::AsyncIoStream> stream;
  kj::Promise<void> sending = kj::READY_NOW;
  kj::Promise<void> listening = nullptr;
};

PlannerPool::PlannerPool(LinkContext& context)
    : context_(context),
      log_(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)),
      nursery_(context.loop, kPlannerTemplateCommand, [this](const ChildEvent& event) { onChild(event); }) {}

PlannerPool::~PlannerPool() noexcept = default;

void PlannerPool::start(const JobId& job) {
  auto [ours, theirs] = socketPair(SOCK_STREAM);
  auto planner = std::make_unique<Planner>();
  planner->job = job;
  const PlannerBoot boot{context_.cluster, context_.config.plannerMemory};
  planner->tag = nursery_.spawn(wire::encode<wire::PlannerBoot>(boot), log_, theirs);
  planner->stream =
      context_.loop.io().lowLevelProvider->wrapSocketFd(ours.release(), kj::LowLevelAsyncIoProvider::TAKE_OWNERSHIP);
  // A broken socket means a dead planner, which `onChild` reports.
  planner->listening = listen(*planner).eagerlyEvaluate([](kj::Exception&&) {});
  planners_[job] = std::move(planner);
}

kj::Promise<void> PlannerPool::listen(Planner& planner) {
  return capnp::readMessage(*planner.stream, wire::unlimited())
      .then([this, &planner](kj::Own<capnp::MessageReader> message) {
        context_.core->handle(PlannerMessage{planner.job, wire::read(message->getRoot<wire::FromPlanner>())});
        return listen(planner);
      });
}

void PlannerPool::send(const JobId& job, const ToPlanner& message) {
  try {
    if (std::holds_alternative<PlannerStart>(message)) start(job);
  } catch (const std::exception& error) {
    return context_.deliverLater(PlannerMessage{job, toFailure(error)});
  }
  const auto found = planners_.find(job);
  if (found == planners_.end()) return;
  Planner& planner = *found->second;
  planner.sending = planner.sending
                        .then([&planner, bytes = wire::encode<wire::ToPlanner>(message)]() mutable {
                          auto held = kj::heap<std::string>(std::move(bytes));
                          auto written = planner.stream->write(held->data(), held->size());
                          return written.attach(kj::mv(held));
                        })
                        .eagerlyEvaluate([](kj::Exception&&) {});
}

void PlannerPool::stop(const JobId& job) {
  if (const auto found = planners_.find(job); found != planners_.end()) nursery_.kill(found->second->tag);
}

void PlannerPool::afterExit(const JobId& job, std::function<void()> next) {
  const auto found = planners_.find(job);
  if (found == planners_.end()) return next();
  found->second->afterExit = std::move(next);
}

void PlannerPool::enforceMemory() {
  for (const auto& [job, planner] : planners_) {
    if (planner->pid == 0 || residentBytes(planner->pid) <= context_.config.plannerMemory) continue;
    planner->overMemory = true;
    nursery_.kill(planner->tag);
  }
}

void PlannerPool::onChild(const ChildEvent& event) {
  const auto found = std::ranges::find(planners_, event.tag, [](const auto& entry) { return entry.second->tag; });
  if (found == planners_.end()) return;
  found->second->pid = event.pid;
  if (event.kind == ChildEvent::Kind::Started) return;

  const std::unique_ptr<Planner> planner = std::move(planners_.extract(found).mapped());
  if (planner->afterExit) planner->afterExit();
  // A planner never exits by itself, and a job that has stopped its planner ignores this.
  const Failure failure = planner->overMemory
                              ? Failure{ErrorKind::OutOfMemory,
                                        fmt::format("planning needed more than the coordinator's planner_memory of {}",
                                                    formatBytes(context_.config.plannerMemory))}
                              : Failure{ErrorKind::Internal, "the job's planner " + describeExit(event.status)};
  context_.core->handle(PlannerMessage{planner->job, failure});
}

}  // namespace bobbin
