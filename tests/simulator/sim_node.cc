#include "tests/simulator/sim_node.h"

#include "common/bytes.h"
#include "tests/simulator/sim_coordinator.h"

namespace bobbin::sim {
namespace {

constexpr Duration kReportPeriod = 400ms;
constexpr int64_t kMinFreeSpace = 16 * kMiB;

}  // namespace

SimNode::SimNode(World& world, NodeName name, Resources size)
    : world_(world), time_(world.time), info_{name, "", size, "", name, "disk"}, awake_(world.time) {
  time_.after(time_.upTo(kReportPeriod), [this] { beat(); });
}

void SimNode::crash() {
  // A machine that loses power closes no connection.
  if (session_ != 0 && world_.coordinator && time_.chance(0.7)) world_.coordinator->disconnect(info_.name, session_);
  isUp_ = false;
  session_ = 0;
  runners_.clear();
}

void SimNode::wipeDisk() {
  disk.clear();
  info_.storageId = std::to_string(time_.draw());
}

void SimNode::killSomeRunner() {
  if (!runners_.empty())
    exit(ContainerId(std::next(runners_.begin(), time_.between(0, runners_.size() - 1))->first), ExitCause::Signalled);
}

void SimNode::freezeSomeRunner() {
  if (!runners_.empty()) std::next(runners_.begin(), time_.between(0, runners_.size() - 1))->second.isFrozen = true;
}

int64_t SimNode::diskRoom() const {
  if (!diskSize) return 1024 * kGiB;
  int64_t room = static_cast<int64_t>(*diskSize) - kMinFreeSpace;
  for (const auto& [id, data] : disk) room -= static_cast<int64_t>(data->bytes);
  return room;
}

void SimNode::beat() {
  time_.after(kReportPeriod, [this] { beat(); });
  if (!isUp_ || awake_.isPaused()) return;
  if (session_ == 0) {
    if (!world_.coordinator || world_.coordinator->isPaused()) return;
    session_ = world_.coordinator->admit(info_);
  }
  NodeReport state{.diskRoom = diskRoom()};
  if (state.diskRoom < 0) state.problem = "its disk is full";
  for (const auto& [id, runner] : runners_) state.containers.push_back(id);
  for (const auto& [id, data] : disk) {
    if (state.jobs.empty() || state.jobs.back() != id.job) state.jobs.push_back(id.job);
    if (state.diskRoom >= 0) continue;
    if (state.diskUse.empty() || state.diskUse.back().job != id.job) state.diskUse.push_back({id.job});
    state.diskUse.back().bytes += data->bytes;
  }
  time_.transmit([this, state, session = session_] {
    if (!world_.coordinator) return endSession(session);
    world_.coordinator->heartbeat(info_.name, session, state,
                                  [=, this](const NodeOrders& orders) { obey(session, orders); });
  });
}

void SimNode::obey(uint64_t session, const NodeOrders& orders) {
  for (const ContainerId& container : orders.stopContainers) stop(session, container);
  for (const auto& [id, runner] : runners_) {
    const bool paused = std::ranges::count(orders.pausedContainers, id) > 0;
    if (paused != runner.isPaused) pause(session, id, paused);
  }
  for (const JobId& job : orders.releaseJobs) release(session, job, std::nullopt);
}

void SimNode::inSession(uint64_t session, const Action& action) {
  time_.transmit([=, this] {
    awake_.whenAwake([=, this] {
      if (session == session_) action();
    });
  });
}

void SimNode::endSession(uint64_t session) {
  inSession(session, [this] {
    session_ = 0;
    runners_.clear();
  });
}

void SimNode::report(const Event& event) {
  time_.transmit([=, this, session = session_] {
    if (world_.coordinator) world_.coordinator->fromAgent(info_.name, session, event);
  });
}

void SimNode::launch(uint64_t session, const ContainerLaunch& launch) {
  inSession(session, [=, this] {
    if (!forbidden_.insert(launch.id).second) return;
    runners_[launch.id] = {launch};
    report(ContainerStarted{launch.id, 1});
    reportProgress(launch.id);
  });
}

void SimNode::stop(uint64_t session, const ContainerId& container) {
  inSession(session, [=, this] {
    forbidden_.insert(container);
    exit(container, ExitCause::Stopped);
  });
}

void SimNode::pause(uint64_t session, const ContainerId& container, bool paused) {
  inSession(session, [=, this] {
    if (const auto found = runners_.find(container); found != runners_.end()) found->second.isPaused = paused;
  });
}

void SimNode::tryFetchPort(uint64_t session, const JobId& job, const NodeName& holder) {
  inSession(session, [=, this] {
    const bool reached = world_.nodes.at(holder)->servesFetchesTo(this);
    time_.after(reached ? 0s : time_.upTo(3s), [=, this] { report(FetchPortTried{job, info_.name, holder, reached}); });
  });
}

void SimNode::dismiss(const ContainerId& container) {
  if (awakeRunner(container)) exit(container, ExitCause::Exited);
}

void SimNode::exit(const ContainerId& container, ExitCause cause) {
  if (runners_.erase(container) > 0) report(ContainerExit{container, cause});
}

void SimNode::release(uint64_t session, const JobId& job, std::optional<BlockId> block) {
  inSession(session, [=, this] {
    std::erase_if(disk, [&](const auto& file) {
      return file.first.job == job && block.value_or(file.first.block) == file.first.block;
    });
  });
}

SimNode::Runner* SimNode::awakeRunner(const ContainerId& container) {
  const auto found = runners_.find(container);
  return found == runners_.end() || found->second.isFrozen ? nullptr : &found->second;
}

void SimNode::call(const ContainerId& container, const Event& event) {
  time_.transmit(
      [=, this] { world_.coordinator ? world_.coordinator->fromRunner(*this, container, event) : dismiss(container); });
}

void SimNode::reportProgress(const ContainerId& container) {
  Runner* runner = awakeRunner(container);
  if (!runner) return;
  time_.after(kReportPeriod, [=, this] { awake_.whenAwake([=, this] { reportProgress(container); }); });
  if (runner->isPaused) return;
  const AttemptId attempt = runner->attempt.value_or(AttemptId{});
  if (!runner->isStalled) ++runner->stats.rowsIn;
  call(container, TaskAttemptStatusUpdateEvent{container, attempt, runner->stats});
  if (!runner->attempt) return call(container, TaskRequestEvent{container, runner->tasksEnded});
  time_.transmit([=, this] {
    Runner* still = awakeRunner(container);
    if (still && still->attempt == attempt && world_.coordinator &&
        !world_.coordinator->core().wantsAttempt(container, attempt))
      endTask(*still);
  });
}

void SimNode::assign(const ContainerId& container, uint64_t tasksEnded, const Assignment& assignment) {
  require(ByteReader(assignment.plan).read<Plan>().version == world_.version, "another version's plan was run");
  std::vector<SourceHandle> handles;
  for (const Assignment::Input& input : assignment.inputs) handles.push_back(input.handle);
  const Action begin = [this, container, tasksEnded, handles, sink = assignment.sink, exchange = assignment.exchange,
                        plan = ByteReader(assignment.plan).read<Plan>()] {
    Runner* runner = awakeRunner(container);
    if (!runner || runner->attempt || runner->tasksEnded != tasksEnded) return;
    run(*runner, plan, handles, sink, exchange);
  };
  time_.transmit([this, begin] { awake_.whenAwake(begin); });
}

void SimNode::run(Runner& runner, const Plan& plan, const std::vector<SourceHandle>& handles,
                  const SinkInstanceHandle& sink, ExchangeKind exchange) {
  const ContainerId container = runner.launch.id;
  const Behaviour& behaviour = world_.scripts.at(sink.id.job).behaviours.at(plan.place);
  const uint64_t memory = runner.launch.resources.memory;
  if (behaviour.memoryNeeded > memory) return exit(container, ExitCause::OutOfMemory);
  runner.attempt = sink.id;
  runner.stats = {.peakMemoryBytes = behaviour.fillsMemory ? memory : std::max(behaviour.memoryNeeded, 50 * kMiB)};
  runner.isStalled = time_.chance(world_.taskFaultRate / 8);
  if (runner.isStalled) return;

  std::variant<Data, Failure> outcome = world_.fetch(exchange, handles, this);
  if (Data* data = std::get_if<Data>(&outcome)) {
    const uint64_t ownPart = behaviour.rerunsDiffer ? time_.draw() : sink.id.task;
    const uint64_t order = behaviour.rerunsReorder ? time_.draw() : 0;
    data->value = checksum(asBytes(std::array{plan.sample, ownPart}), data->value);
    data->fingerprint = checksum(asBytes(std::array{data->value, order}), data->fingerprint);
    data->bytes = behaviour.fillsDisks ? 60 * kMiB : kKiB;
    data->lineage[{plan.place, sink.id.task}] = data->value;
    if (behaviour.hasUserError) outcome = Failure{ErrorKind::User, "bad data"};
    if (time_.chance(world_.taskFaultRate))
      outcome = Failure{time_.chance(0.5) ? ErrorKind::Internal : ErrorKind::Disk, "injected"};
  }
  const Duration straggling = time_.chance(world_.taskFaultRate) ? 8s : 0s;
  const Duration runTime = behaviour.runTime / 2 + time_.upTo(behaviour.runTime + 1ms) + straggling;
  time_.after(runTime, [=, this] { awake_.whenAwake([=, this] { finish(container, sink, exchange, outcome); }); });
}

void SimNode::finish(const ContainerId& container, const SinkInstanceHandle& sink, ExchangeKind exchange,
                     std::variant<Data, Failure> outcome) {
  Runner* runner = awakeRunner(container);
  if (!runner || runner->attempt != sink.id) return;
  if (runner->isPaused) {
    return time_.after(kReportPeriod,
                       [=, this] { awake_.whenAwake([=, this] { finish(container, sink, exchange, outcome); }); });
  }
  if (exchange == ExchangeKind::Local && diskRoom() < -kMinFreeSpace)
    outcome = Failure{ErrorKind::DiskFull, "no space"};
  if (const Data* data = std::get_if<Data>(&outcome)) {
    // A job's spool directory goes with it, and a late writer cannot bring it back.
    const bool isSpooled = exchange == ExchangeKind::Spool;
    const bool isGone = world_.journal.history.contains(sink.id.job) ||
                        (world_.coordinator && !world_.coordinator->mayWriteSpool(sink.id.job));
    if (world_.tracksData && !(isSpooled && isGone)) {
      (isSpooled ? world_.spool : disk)[sink.id] = std::make_shared<Data>(*data);
    }
    const TaskStats stats{.bytesOut = data->bytes, .rowsDigest = data->value};
    const SinkOutput output{std::vector<uint64_t>(sink.partitionCount, 1), data->fingerprint};
    call(container, TaskCompletionEvent{container, sink.id, stats, output});
  } else {
    call(container, TaskFatalErrorEvent{container, sink.id, {}, std::get<Failure>(outcome)});
  }
  // Calls on one connection arrive in order, faults apart.
  time_.after(2ms, [=, this] {
    if (Runner* still = awakeRunner(container); still && still->attempt == sink.id) endTask(*still);
  });
}

void SimNode::endTask(Runner& runner) {
  runner.attempt.reset();
  runner.isStalled = false;
  call(runner.launch.id, TaskRequestEvent{runner.launch.id, ++runner.tasksEnded});
}

}  // namespace bobbin::sim
