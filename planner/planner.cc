#include "planner/planner.h"

#include <unistd.h>

#include <mutex>

#include "common/log.h"
#include "common/process/fork_server.h"
#include "engine/errors.h"
#include "engine/warnings.h"
#include "planner/lexical/secrets.h"
#include "planner/observed_cluster.h"
#include "planner/planner_session.h"
#include "planner/s3_lookahead.h"
#include "protocol/wire.h"

namespace bobbin {
namespace {

/// The coordinator, at the other end of a socket. `capnp/planner.capnp` has the protocol.
class RemoteCluster : public Cluster {
 public:
  explicit RemoteCluster(Fd socket) : socket_(std::move(socket)) {}

  void submit(BlockSpec block, const BlockOutput&) override { send(std::move(block)); }

  BlockOutput await(BlockId block) override {
    while (!arrived_.contains(block)) {
      BlockOutput output = std::get<BlockOutput>(receive());
      arrived_[output.block] = std::move(output);
    }
    return std::move(arrived_.extract(block).mapped());
  }

  void registerStaging(const StagingDirectory& directory) override {
    send(directory);
    std::get<StagingNoted>(receive());
  }

  bool isDryRun() const override { return false; }

  /// Any thread may send a warning.
  void send(const FromPlanner& message) {
    const std::lock_guard lock(sending_);
    writeAll(socket_.get(), wire::encode<wire::FromPlanner>(message));
  }

  /// Exits when the coordinator has gone.
  ToPlanner receive() {
    try {
      capnp::StreamFdMessageReader message(socket_.get(), wire::unlimited());
      return wire::read(message.getRoot<wire::ToPlanner>());
    } catch (const kj::Exception& error) {
      log::warn("a planner lost its coordinator", {{"error", error.getDescription().cStr()}});
      _exit(EXIT_SUCCESS);
    }
  }

 private:
  const Fd socket_;
  std::mutex sending_;
  std::map<BlockId, BlockOutput> arrived_;
};

/// Returns only by throwing.
void serveSession(Engine& engine, RemoteCluster& coordinator, const PlannerBoot& boot) {
  PlannerSession session(engine, coordinator, boot);
  S3Lookahead lookahead;
  const auto begin = [&](ParseScript& script) {
    listenForWarnings([&](const Warning& warning) { coordinator.send(warning); });
    JobSpec spec = JobSpec::fromJson(script.specJson);
    spec.secrets = std::move(script.secrets);
    spec.client = std::move(script.client);
    return spec;
  };
  while (true) {
    ToPlanner message = coordinator.receive();
    if (auto* question = std::get_if<Question>(&message)) {
      coordinator.send(session.ask(begin(question->script), question->nextBlock));
    } else if (auto* script = std::get_if<ParseScript>(&message)) {
      const ScriptParsed parsed{script->job, session.parse(script->job, begin(*script))};
      lookahead = S3Lookahead(parsed.statements);
      coordinator.send(parsed);
    } else if (const auto* finished = std::get_if<RestoreStatement>(&message)) {
      session.restore(*finished);
    } else {
      const auto& statement = std::get<RunStatement>(message);
      lookahead.before(statement.context.index, engine.files());
      coordinator.send(session.run(statement));
    }
  }
}

}  // namespace

void servePlanners() {
  Engine engine;
  serveForks([&](const std::string& request, Fd socket) -> int {
    const PlannerBoot boot = wire::decode<wire::PlannerBoot>(request);
    RemoteCluster coordinator(std::move(socket));
    try {
      engine.start(boot.cluster, boot.workingDirectory, {.memory = boot.memory / 2});
      serveSession(engine, coordinator, boot);
    } catch (const std::exception& error) {
      coordinator.send(failureOf(error, ""));
    }
    // An exit would be taken for a crash.
    while (true) coordinator.receive();
  });
}

std::vector<ExplainedStatement> planDryRun(JobSpec spec, StatementContext cluster, const LakeSettings& lake) {
  hideSecrets(spec);
  Engine engine;
  engine.start({}, spec.workingDirectory, {.memory = cluster.containerMemory});
  ObservedCluster dry;
  PlannerSession session(engine, dry, {.lake = lake});
  std::vector<ExplainedStatement> statements;
  for (const std::string& sql : session.parse("explain", spec)) {
    cluster.index = static_cast<uint32_t>(statements.size());
    session.run({cluster});
    if (!dry.blocks.empty()) cluster.firstBlock = dry.blocks.back().id + 1;
    statements.push_back({sql, std::exchange(dry.blocks, {})});
  }
  return statements;
}

}  // namespace bobbin
