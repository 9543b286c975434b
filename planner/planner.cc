#include "planner/planner.h"

#include <unistd.h>

#include "common/process/fork_server.h"
#include "engine/errors.h"
#include "planner/planner_session.h"
#include "protocol/convert.h"

namespace bobbin {
namespace {

/// The coordinator, at the other end of a socket. `capnp/planner.capnp` has the protocol.
class RemoteCluster : public Cluster {
 public:
  explicit RemoteCluster(Fd socket) : socket_(std::move(socket)) {}

  StatementContext beginStatement(const string& sql) override {
    send(StatementStarted{sql});
    return std::get<StatementContext>(receive());
  }

  void submit(BlockSpec block, const BlockOutput&) override { send(std::move(block)); }

  BlockOutput await(BlockId block) override {
    while (!arrived_.contains(block)) {
      BlockOutput output = std::get<BlockOutput>(receive());
      arrived_[output.block] = std::move(output);
    }
    return std::move(arrived_.extract(block).mapped());
  }

  void registerStaging(const string& directory) override {
    send(StagingDirectory{directory});
    std::get<StagingNoted>(receive());
  }

  void finishStatement(StatementOutcome outcome) override {
    const bool commits = outcome.commit.has_value();
    send(std::move(outcome));
    if (commits) std::get<CommitPublished>(receive());
  }

  bool isDryRun() const override { return false; }

  void send(const FromPlanner& message) { writeAll(socket_.get(), wire::encode<wire::FromPlanner>(message)); }

  ToPlanner receive() {
    try {
      capnp::StreamFdMessageReader message(socket_.get(), wire::unlimited());
      return wire::read(message.getRoot<wire::ToPlanner>());
    } catch (const kj::Exception&) {
      _exit(EXIT_SUCCESS);  // The coordinator has gone.
    }
  }

 private:
  const Fd socket_;
  std::map<BlockId, BlockOutput> arrived_;
};

class DryCluster : public Cluster {
 public:
  explicit DryCluster(StatementContext size) : next_(size) {}

  StatementContext beginStatement(const string& sql) override {
    next_.index = static_cast<uint32_t>(statements.size());
    next_.firstBlock = static_cast<BlockId>(estimates_.size());
    statements.push_back({sql});
    return next_;
  }

  void submit(BlockSpec block, const BlockOutput& estimate) override {
    statements.back().blocks.push_back(std::move(block));
    estimates_.push_back(estimate);
  }

  BlockOutput await(BlockId block) override { return estimates_.at(block); }
  void registerStaging(const string&) override {}
  void finishStatement(StatementOutcome) override {}
  bool isDryRun() const override { return true; }

  std::vector<ExplainedStatement> statements;

 private:
  StatementContext next_;
  std::vector<BlockOutput> estimates_;
};

}  // namespace

void servePlanners() {
  Engine engine;
  serveForks([&](const std::string& request, Fd socket) -> int {
    const PlannerBoot boot = wire::decode<wire::PlannerBoot>(request);
    RemoteCluster cluster(std::move(socket));
    const auto start = std::get<PlannerStart>(cluster.receive());
    try {
      const JobSpec spec = JobSpec::fromJson(start.specJson);
      engine.start(boot.cluster, spec.workingDirectory, {.memory = boot.memory / 2});
      PlannerSession(engine, cluster, start.job, spec).run(start.finishedEffects);
      cluster.send(ScriptFinished{});
    } catch (const std::exception& error) {
      cluster.send(failureOf(error, ""));
    }
    // An exit would be taken for a crash.
    while (true) cluster.receive();
  });
}

std::vector<ExplainedStatement> planDryRun(const JobSpec& spec, StatementContext cluster) {
  Engine engine;
  engine.start({}, spec.workingDirectory, {.memory = cluster.containerMemory});
  DryCluster dry(cluster);
  PlannerSession(engine, dry, "explain", spec).run({});
  return std::move(dry.statements);
}

}  // namespace bobbin
