#pragma once

#include "tests/simulator/sim_exchange.h"
#include "tests/simulator/sim_planner.h"

namespace bobbin::sim {

/// One start of the coordinator: the real core, with every port simulated. Whatever it has scheduled dies with it.
class SimCoordinator : public std::enable_shared_from_this<SimCoordinator>,
                       Agents,
                       Runners,
                       Planners,
                       JobStore,
                       Journal {
 public:
  static void start(World& world);
  /// Loses some of the journal's last records, as a power cut would.
  static void crash(World& world);

  explicit SimCoordinator(World& world);

  void pauseFor(Duration duration) { awake_.pauseFor(duration); }
  bool isPaused() const { return awake_.isPaused(); }
  Coordinator& core() { return core_.value(); }
  bool mayWriteSpool(const JobId& job);

  void receive(const Event& event);
  /// Returns the node's session.
  uint64_t admit(const NodeInfo& node);
  void disconnect(const NodeName& node, uint64_t session);
  void heartbeat(const NodeName& node, uint64_t session, const NodeReport& report,
                 const std::function<void(const NodeOrders&)>& reply);
  void fromAgent(const NodeName& node, uint64_t session, const Event& event);
  void fromRunner(SimNode& node, const ContainerId& container, const Event& event);

 private:
  void launch(const NodeName& node, const ContainerLaunch& launch) override;
  void stop(const NodeName& node, const ContainerId& container) override;
  void releaseJob(const JobId& job) override { release(job, std::nullopt); }
  void fence(const NodeName& node) override { sessions_.erase(node); }
  void assign(const ContainerId& container, const Assignment& assignment) override;
  void send(const JobId& job, const ToPlanner& message) override;
  void stop(const JobId& job) override { planners_.erase(job); }
  void collect(Collection collection) override;
  void publish(const JobId& job, CommitSpec commit) override;
  void cleanUp(Cleanup cleanup) override;
  void append(const JobId& job, const JournalRecord& record) override;
  std::optional<Failure> sync() override;
  void finish(const JobStatus& status) override;

  void later(Duration delay, Action action);
  void handle(const Event& event);
  void tick();
  void release(const JobId& job, std::optional<BlockId> block);
  bool isCurrent(const NodeName& node, uint64_t session) const {
    return sessions_.contains(node) && sessions_.at(node) == session;
  }

  World& world_;
  Timeline& time_;
  Pausable awake_;
  std::map<NodeName, uint64_t> sessions_;
  std::map<JobId, SimPlanner> planners_;
  SimExchanges localExchange_;
  SimExchanges spoolExchange_;
  std::optional<Coordinator> core_;
};

}  // namespace bobbin::sim
