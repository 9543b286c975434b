#pragma once

#include "tests/simulator/world.h"

namespace bobbin::sim {

/// An agent with its runners and its disk. It keeps to the protocols in `capnp/`.
class SimNode {
 public:
  SimNode(World& world, NodeName name, Resources size);

  // Faults.
  void crash();
  void restart() { isUp_ = true; }
  void wipeDisk();
  void pauseFor(Duration duration) { awake_.pauseFor(duration); }
  void killSomeRunner();
  void freezeSomeRunner();
  bool blocksFetches = false;
  /// It reaches no other node's fetch port, though they reach its own.
  bool cannotFetch = false;
  std::optional<uint64_t> diskSize;

  // From the coordinator, in this session.
  void launch(uint64_t session, const ContainerLaunch& launch);
  void stop(uint64_t session, const ContainerId& container);
  void pause(uint64_t session, const ContainerId& container, bool paused);
  void tryFetchPort(uint64_t session, const JobId& job, const NodeName& holder);
  void release(uint64_t session, const JobId& job, std::optional<BlockId> block);
  void assign(const ContainerId& container, uint64_t tasksEnded, const Assignment& assignment);
  /// Its connection has closed, or been refused.
  void endSession(uint64_t session);
  void dismiss(const ContainerId& container);

  bool isUp() const { return isUp_; }
  bool servesFetches() const { return isUp_ && !awake_.isPaused() && !blocksFetches; }
  /// Null stands for the coordinator.
  bool servesFetchesTo(const SimNode* reader) const {
    return servesFetches() && (!reader || reader == this || !reader->cannotFetch);
  }
  size_t runnerCount() const { return runners_.size(); }

  Disk disk;

 private:
  struct Runner {
    ContainerLaunch launch;
    uint64_t tasksEnded = 0;
    std::optional<AttemptId> attempt;
    bool isFrozen = false;
    bool isPaused = false;
    /// Its task waits for something that never comes.
    bool isStalled = false;
    TaskStats stats;
  };

  int64_t diskRoom() const;
  void beat();
  void obey(uint64_t session, const NodeOrders& orders);
  void inSession(uint64_t session, const Action& action);
  void report(const Event& event);
  void call(const ContainerId& container, const Event& event);
  void reportProgress(const ContainerId& container);
  void finish(const ContainerId& container, const SinkInstanceHandle& sink, ExchangeKind exchange,
              std::variant<Data, Failure> outcome);
  void run(Runner& runner, const Plan& plan, const std::vector<SourceHandle>& handles, const SinkInstanceHandle& sink,
           ExchangeKind exchange);
  void endTask(Runner& runner);
  void exit(const ContainerId& container, ExitCause cause);
  Runner* awakeRunner(const ContainerId& container);

  World& world_;
  Timeline& time_;
  NodeInfo info_;
  Pausable awake_;
  bool isUp_ = true;
  /// 0 while it is not registered.
  uint64_t session_ = 0;
  std::map<ContainerId, Runner> runners_;
  std::set<ContainerId> forbidden_;
};

}  // namespace bobbin::sim
