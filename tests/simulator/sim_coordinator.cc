#include "tests/simulator/sim_coordinator.h"

#include "tests/simulator/sim_node.h"

namespace bobbin::sim {
namespace {

std::vector<JournalRecord>& recordsOf(World& world, const JobId& job) {
  const auto found = std::ranges::find(world.journal, job, [](const JournaledJob& each) { return each.job.id; });
  require(found != world.journal.end(), "a job that has ended was journaled");
  return found->records;
}

}  // namespace

SimCoordinator::SimCoordinator(World& world)
    : world_(world),
      time_(world.time),
      awake_(world.time),
      localExchange_(world, ExchangeKind::Local,
                     [this](const ExchangeContext& exchange) { release(exchange.job, exchange.block); }),
      spoolExchange_(world, ExchangeKind::Spool, [&world](const ExchangeContext& exchange) {
        std::erase_if(world.spool, [&](const auto& file) {
          return file.first.job == exchange.job && file.first.block == exchange.block;
        });
      }) {}

void SimCoordinator::start(World& world) {
  SimCoordinator& self = *(world.coordinator = std::make_shared<SimCoordinator>(world));
  self.core_.emplace(world.config,
                     Ports{world.time, self, self, self, self, self, self.localExchange_, &self.spoolExchange_},
                     ++world.epoch, world.journal);
  self.tick();
}

void SimCoordinator::crash(World& world) {
  world.coordinator.reset();
  for (uint32_t lost = world.time.chance(0.5) ? world.time.between(0, world.unsynced.size()) : 0; lost > 0; --lost) {
    recordsOf(world, world.unsynced.back()).pop_back();
    world.unsynced.pop_back();
  }
}

void SimCoordinator::later(Duration delay, Action action) {
  time_.after(delay, [self = weak_from_this(), action = std::move(action)]() mutable {
    if (const auto alive = self.lock()) alive->awake_.whenAwake(std::move(action));
  });
}

void SimCoordinator::handle(const Event& event) {
  const TimePoint before = steadyNow();
  core().handle(event);
  world_.timeInCore += steadyNow() - before;
}

void SimCoordinator::receive(const Event& event) {
  later({}, [=, this] { handle(event); });
}

void SimCoordinator::tick() {
  later(kTickPeriod, [this] {
    handle(Tick{});
    tick();
  });
}

uint64_t SimCoordinator::admit(const NodeInfo& node) {
  const uint64_t session = sessions_[node.name] = time_.draw() | 1;
  handle(NodeRegistered{node});
  return session;
}

void SimCoordinator::disconnect(const NodeName& node, uint64_t session) {
  later(time_.upTo(5ms), [=, this] {
    if (!isCurrent(node, session)) return;
    sessions_.erase(node);
    handle(NodeDisconnected{node});
  });
}

void SimCoordinator::heartbeat(const NodeName& node, uint64_t session, const NodeReport& report,
                               const std::function<void(const NodeOrders&)>& reply) {
  later({}, [=, this] {
    if (!isCurrent(node, session)) return world_.nodes.at(node)->endSession(session);
    handle(NodeHeartbeat{node, report});
    reply(core().ordersFor(node, report));
  });
}

void SimCoordinator::fromAgent(const NodeName& node, uint64_t session, const Event& event) {
  later({}, [=, this] {
    if (isCurrent(node, session)) handle(event);
  });
}

void SimCoordinator::fromRunner(SimNode& node, const ContainerId& container, const Event& event) {
  later({}, [=, this, &node] {
    core().resources().containers().contains(container) ? handle(event) : node.dismiss(container);
  });
}

bool SimCoordinator::mayWriteSpool(const JobId& job) {
  return core().findJob(job) && core().findJob(job)->state() < Job::State::Cleaning;
}

void SimCoordinator::launch(const NodeName& node, const ContainerLaunch& launch) {
  require(sessions_.contains(node), "a container was launched on a node that is not registered");
  world_.nodes.at(node)->launch(sessions_.at(node), launch);
}

void SimCoordinator::stop(const NodeName& node, const ContainerId& container) {
  if (sessions_.contains(node)) world_.nodes.at(node)->stop(sessions_.at(node), container);
}

void SimCoordinator::release(const JobId& job, std::optional<BlockId> block) {
  for (const auto& [node, session] : sessions_) world_.nodes.at(node)->release(session, job, block);
}

void SimCoordinator::assign(const ContainerId& container, const Assignment& assignment) {
  const Container& known = core().resources().containers().at(container);
  require(known.job == assignment.sink.id.job, "a container got another job's task");
  world_.nodes.at(known.node)->assign(container, known.tasksEnded.value(), assignment);
}

void SimCoordinator::send(const JobId& job, const ToPlanner& message) {
  const auto* start = std::get_if<PlannerStart>(&message);
  if (start) require(planners_.try_emplace(job, world_, *start).second, "a job got a second planner");
  // One delay for all keeps them in order.
  later(3ms, [this, job, message = start ? std::nullopt : std::optional(message)] {
    if (!planners_.contains(job)) return;
    for (FromPlanner& answer : planners_.at(job).react(message)) handle(PlannerMessage{job, std::move(answer)});
  });
}

void SimCoordinator::collect(Collection collection) {
  later(time_.upTo(100ms), [this, collection] {
    CollectionFinished finished{collection.block, collection.ticket, std::to_string(world_.collected.size())};
    std::visit(Overloaded{[&](const Data& data) { world_.collected.push_back(data); },
                          [&](const Failure& failure) { finished.failure = failure; }},
               world_.fetch(collection.exchange, collection.handles));
    later(time_.upTo(100ms), [=, this] { handle(finished); });
  });
}

void SimCoordinator::publish(const JobId& job, CommitSpec commit) {
  later(time_.upTo(200ms), [=, this] {
    require(world_.staging.contains(commit.staging), "files were published from a staging directory that is gone");
    const std::string& files = commit.files.at(0).path;
    require(world_.published.try_emplace(commit.target, files).first->second == files, "a statement published twice");
    later(time_.upTo(200ms), [=, this] { handle(CommitFinished{job}); });
  });
}

void SimCoordinator::cleanUp(Cleanup cleanup) {
  later(time_.upTo(50ms), [=, this] {
    for (const std::string& directory : cleanup.staging) world_.staging.erase(directory);
    std::erase_if(world_.spool, [&](const auto& file) { return file.first.job == cleanup.job; });
    later(time_.upTo(50ms), [=, this] { handle(CleanupFinished{cleanup.job}); });
  });
}

void SimCoordinator::append(const JobId& job, const JournalRecord& record) {
  if (!world_.tracksData) return;
  recordsOf(world_, job).push_back(record);
  world_.unsynced.push_back(job);
}

std::optional<Failure> SimCoordinator::sync() {
  world_.unsynced.clear();
  return std::nullopt;
}

void SimCoordinator::finish(const JobStatus& status) {
  sync();
  std::erase_if(world_.journal, [&](const JournaledJob& each) { return each.job.id == status.id; });
  require(world_.history.emplace(status.id, status).second, "a job ended twice");
}

}  // namespace bobbin::sim
