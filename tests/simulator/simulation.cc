#include "tests/simulator/simulation.h"

#include <fmt/format.h>

#include "tests/simulator/sim_coordinator.h"
#include "tests/simulator/sim_node.h"

namespace bobbin::sim {
namespace {

constexpr Duration kFaultyTime = 20s;
constexpr Duration kTimeToFinish = 5min;
/// For heartbeats to make good every lost message.
constexpr Duration kTimeToSettle = 10s;

class Simulation {
 public:
  Simulation(uint64_t seed, Mutation mutation) : world_(seed, mutation), time_(world_.time) {}

  void run() {
    for (uint32_t nodes = time_.between(1, 5); world_.nodes.size() < nodes;) {
      const uint32_t cores = time_.between(1, 4);
      world_.addNode({cores, std::max(cores, 2U) * kGiB});
    }
    time_.messageFaultRate = time_.chance(0.6) ? 0.002 * time_.between(1, 15) : 0;
    world_.taskFaultRate = time_.chance(0.6) ? 0.01 * time_.between(1, 8) : 0;
    world_.journal.longestSync = time_.chance(0.5) ? 5ms : 400ms;
    SimCoordinator::boot(world_);
    const uint32_t jobs = time_.between(1, 6);
    for (uint32_t job = 0; job < jobs; ++job)
      time_.after(time_.upTo(kFaultyTime / 2),
                  [=, this] { world_.submit(fmt::format("job-{}", job), randomScript(time_)); });
    for (uint32_t faults = time_.between(0, 25); faults-- > 0;)
      time_.after(time_.upTo(kFaultyTime), [this] { injectFault(); });

    runUntil(time_.now() + kFaultyTime, [] { return false; });
    time_.messageFaultRate = world_.taskFaultRate = 0;
    runUntil(time_.now() + kTimeToFinish, [&] { return world_.journal.history.size() == jobs; });
    if (!world_.journal.unfinished.empty()) throw Violation("a job never ended:" + describeCore());
    runUntil(time_.now() + kTimeToSettle, [] { return false; });
    for (const auto& [id, status] : world_.journal.history) checkJob(status);
    checkForLeaks();
  }

  World& world() { return world_; }

 private:
  void runUntil(TimePoint deadline, const std::function<bool()>& isDone) {
    while (time_.now() < deadline && !isDone()) time_.step();
  }

  template <typename Map>
  auto pick(Map& map) {
    return std::next(map.begin(), time_.between(0, map.size() - 1));
  }

  void injectFault() {
    const auto& [name, owned] = *pick(world_.nodes);
    SimNode& node = *owned;
    const Duration lasting = time_.upTo(5s);
    switch (time_.between(0, 10)) {
      case 0:
      case 1:
        if (!node.isUp()) return;
        node.crash();
        if (time_.chance(0.6)) node.wipeDisk();
        return time_.after(lasting, [&node] { node.restart(); });
      case 2:
        return node.pauseFor(lasting);
      case 3:
        return node.killSomeRunner();
      case 4:
        return node.freezeSomeRunner();
      case 5:
        for (Disk* disk : {&node.disk, &world_.spool}) {
          if (!disk->empty()) disk->erase(pick(*disk));
        }
        return;
      case 6:
        node.blocksFetches = true;
        return time_.after(lasting / 2, [&node] { node.blocksFetches = false; });
      default:
        if (world_.coordinator) disturbCoordinator(*world_.coordinator, name, lasting);
    }
  }

  void disturbCoordinator(SimCoordinator& coordinator, const NodeName& node, Duration lasting) {
    const auto& containers = coordinator.core().resources().containers();
    switch (time_.between(0, 8)) {
      case 0:
        return coordinator.pauseFor(lasting);
      case 1:
        coordinator.receive(NodeDrainRequested{node, true});
        return time_.after(lasting, [=, this] {
          if (world_.coordinator) world_.coordinator->receive(NodeDrainRequested{node, false});
        });
      case 2:
        if (containers.empty()) return;
        return coordinator.receive(ContainerKillRequested{
            pick(containers)->first, time_.chance(0.5) ? coordinator.core().newContainerId() : ""});
      case 3:
        if (world_.scripts.empty()) return;
        return coordinator.receive(JobKillRequested{*killed_.insert(pick(world_.scripts)->first).first});
      case 4:
        return world_.journal.failFor(lasting);
      default:
        SimCoordinator::crash(world_);
        if (time_.chance(0.2)) ++world_.version;
        return time_.after(lasting / 3, [this] { SimCoordinator::boot(world_); });
    }
  }

  std::string describeCore() const {
    const Coordinator& core = world_.coordinator->core();
    std::string text;
    for (const Job& job : core.jobs() | std::views::values) {
      text += fmt::format("\n  {} in {}, {} task(s) queued: {}", job.id(), job.queue().config.name,
                          job.scheduler().queuedCount(), job.status(false).waitingFor);
      for (const auto& [id, container] : job.scheduler().containers()) {
        text += fmt::format("\n    {} of {} on {}: {}{}", id, formatBytes(container->resources.memory), container->node,
                            container->attempt ? "busy" : "idle", container->endsAs ? ", stopping" : "");
      }
    }
    return text;
  }

  const CollectedFile& collectedAt(const std::string& path) const { return world_.collected.at(std::stoul(path)); }

  bool isExcused(const JobStatus& job) const {
    const Script& script = world_.scripts.at(job.id);
    switch (job.failure->kind) {
      case ErrorKind::Killed:
        // A kill that comes during the last commit comes too late.
        return killed_.contains(job.id) && !world_.published.contains(targetOf(job.id, script.statements.size() - 1));
      case ErrorKind::User:
        return script.any(&Behaviour::hasUserError) ||
               world_.refusingTargets.contains(targetOf(job.id, job.statements.size() - 1));
      case ErrorKind::NotReproducible:
        return script.any(&Behaviour::rerunsDiffer) && script.statements.size() > 1;
      case ErrorKind::Disk:
        return world_.journal.hasEverFailed() && job.failure->message == "the journal is failing";
      default:
        return false;
    }
  }

  void checkJob(const JobStatus& job) const {
    const Script& script = world_.scripts.at(job.id);
    Data acted;
    for (size_t index = 0; index < script.statements.size(); ++index) {
      const auto written = world_.published.find(targetOf(job.id, index));
      if (written != world_.published.end()) acted.absorb(collectedAt(written->second).data);
      const bool mustHaveWritten = !job.failure && script.statements[index].kind == Statement::Kind::Write;
      require(!mustHaveWritten || written != world_.published.end(), job.id + " succeeded without its output");
    }
    if (job.failure) {
      require(isExcused(job), job.id + " failed: " + job.failure->message);
    } else {
      require(!script.any(&Behaviour::hasUserError), job.id + " hid an error");
      for (const auto& [statement, path] : world_.actedOn.at(job.id)) {
        if (!path.empty()) acted.absorb(collectedAt(path).data);
      }
      if (!job.resultPath.empty()) {
        acted.absorb(collectedAt(job.resultPath).data);
        require(!collectedAt(job.resultPath).isDeleted || world_.journal.hasEverFailed(), job.id + " lost its result");
      }
      for (const Statement& statement : script.statements) {
        const BlockSpec& last = statement.blocks.back();
        for (TaskIndex task = 0; task < last.tasks.size() && last.collect == Collect::ForScript; ++task) {
          require(acted.lineage.contains({last.id, task}), job.id + " lacks a task's output");
        }
      }
    }
    require(acted.flaw.empty(), job.id + " is wrong: " + acted.flaw);
  }

  void checkForLeaks() {
    const Coordinator& core = world_.coordinator->core();
    require(core.jobs().empty() && core.sessions().empty() && core.resources().containers().empty(),
            "the coordinator still has a job or a container");
    for (const auto& [name, node] : core.resources().nodes())
      require(node.used.cores == 0 && node.used.memory == 0, name + " still has resources in use");
    for (const auto& [name, node] : world_.nodes)
      require(node->runnerCount() == 0 && node->disk.empty(), name + " still has a runner or a file");
    for (const JobQueue& queue : core.queues())
      require(queue.waiting.empty() && queue.runningJobs == 0 && queue.cores == 0, "a queue's books are wrong");
    require(world_.tornTargets.empty(), "a target holds a part of a commit");
    require(world_.spool.empty() && world_.staging.empty(), "the spool or a staging directory is left");
  }

  World world_;
  Timeline& time_;
  std::set<JobId> killed_;
};

}  // namespace

Outcome simulate(uint64_t seed, Mutation mutation) {
  Simulation simulation(seed, mutation);
  Outcome outcome;
  try {
    simulation.run();
  } catch (const std::exception& error) {
    outcome.violation = error.what();
  }
  for (const auto& [id, job] : simulation.world().journal.history)
    ++outcome.endings[job.failure ? errorCode(job.failure->kind) : job.state];
  outcome.trace = simulation.world().time.draw();
  return outcome;
}

Duration simulateAtScale(uint32_t nodes, uint32_t tasks, uint32_t partitions) {
  World world(0, Mutation::None);
  world.tracksData = false;
  while (world.nodes.size() < nodes) world.addNode({1, kGiB});
  SimCoordinator::boot(world);
  while (world.coordinator->core().resources().nodes().size() < nodes) world.time.step();
  world.submit("job", shuffleScript(tasks, partitions));
  while (world.journal.history.empty()) world.time.step();
  require(!world.journal.history.at("job").failure, "the job failed");
  return world.timeInCore;
}

}  // namespace bobbin::sim
