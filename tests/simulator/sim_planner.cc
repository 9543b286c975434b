#include "tests/simulator/sim_planner.h"

namespace bobbin::sim {

SimPlanner::SimPlanner(World& world, const PlannerStart& start)
    : world_(world), job_(start.job), script_(world.scripts.at(start.job)), effects_(start.finishedEffects) {}

std::vector<FromPlanner> SimPlanner::react(const std::optional<ToPlanner>& message) {
  if (!message || std::holds_alternative<CommitPublished>(*message)) {
    beginStatement();
  } else if (const auto* context = std::get_if<StatementContext>(&*message)) {
    const Statement& statement = script_.statements.at(context->index);
    require(context->index == effects_.size() && context->firstBlock == statement.blocks[0].id,
            "a statement began out of turn");
    if (statement.kind == Statement::Kind::Write) {
      said_.emplace_back(StagingDirectory{job_});
    } else {
      advance();
    }
  } else if (std::holds_alternative<StagingNoted>(*message)) {
    world_.staging.insert(job_);
    advance();
  } else {
    const auto& output = std::get<BlockOutput>(*message);
    require(outputs_.emplace(output.block, output).second, "a block was reported twice");
    advance();
  }
  return std::exchange(said_, {});
}

void SimPlanner::beginStatement() {
  blocksSent_ = 0;
  outputs_.clear();
  advice_.clear();
  world_.facts[job_] = effects_;
  said_.push_back(effects_.size() < script_.statements.size() ? FromPlanner(StatementStarted{}) : ScriptFinished{});
}

void SimPlanner::advance() {
  const std::vector<BlockSpec>& blocks = script_.statements.at(effects_.size()).blocks;
  const auto isMeasured = [&](const ExchangeRead& read) {
    return read.block < blocks[0].id || outputs_.contains(read.block);
  };
  for (; blocksSent_ < blocks.size(); ++blocksSent_) {
    BlockSpec next = blocks[blocksSent_];
    if (blocksSent_ > 0 && blocks[blocksSent_ - 1].collect == Collect::AsAdvice) {
      if (!outputs_.contains(next.id - 1)) return;
      advice_ = std::to_string(world_.collected.at(std::stoul(outputs_.at(next.id - 1).collectedPath)).value);
    }
    if (!std::ranges::all_of(next.tasks,
                             [&](const TaskSpec& task) { return std::ranges::all_of(task.reads, isMeasured); }))
      return;
    next.plan = advice_;
    said_.emplace_back(std::move(next));
  }
  if (outputs_.size() == blocks.size()) finishStatement();
}

void SimPlanner::finishStatement() {
  const Statement& statement = script_.statements.at(effects_.size());
  const BlockOutput& last = outputs_.rbegin()->second;
  StatementOutcome outcome{last.collectedPath};
  effects_.push_back(outcome.effect);
  for (size_t index = 0; index < effects_.size(); ++index) {
    if (script_.statements[index].kind == Statement::Kind::Table)
      outcome.tableBlocks.push_back(script_.statements[index].blocks.back().id);
  }
  if (statement.kind == Statement::Kind::Query) outcome.result = last.block;
  if (statement.kind == Statement::Kind::Write) {
    outcome.commit = {
        CommitMode::Merge, job_, job_ + "/" + std::to_string(effects_.size() - 1), {{last.collectedPath}}};
  }
  said_.emplace_back(outcome);
  if (!outcome.commit) beginStatement();
}

}  // namespace bobbin::sim
