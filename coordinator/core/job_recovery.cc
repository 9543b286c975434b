#include "coordinator/core/job.h"

namespace bobbin {
namespace {

/// Agents try to reconnect several times a second, so one that takes longer is probably gone.
constexpr Duration kRejoinWait = std::chrono::seconds(3);

}  // namespace

void Job::recover(const std::vector<JournalRecord>& records) {
  const auto taskOf = [&](const AttemptId& attempt) -> Task& { return block(attempt.block).tasks().at(attempt.task); };
  const Overloaded replay{
      [&](const StatementBegun& begun) { statements_.push_back(begun); },
      [&](const BlockSpec& spec) { blocks_.push_back(std::make_unique<SubQuery>(*this, spec)); },
      [&](const BlocksDropped& dropped) { blocks_.resize(dropped.first); },
      [&](const SinkChosen& chosen) { taskOf(chosen.sink.attempt).replay(chosen); },
      [&](const SinkInvalidated& invalidated) { taskOf(invalidated.attempt).replay(invalidated); },
      [&](const BlockOutput& output) { block(output.block).replay(output); },
      [&](const StagingDirectory& staging) { staging_.push_back(staging.path); },
      [&](const StatementOutcome& outcome) {
        for (const auto& each : blocks_) each->replayFinished();
        if (outcome.commit) {
          committing_ = outcome;
        } else {
          finishStatement(outcome);
        }
      },
      [&](const CommitPublished&) { finishStatement(std::exchange(committing_, std::nullopt).value()); },
      [&](const JobEnding& ending) {
        state_ = State::Ending;
        failure_ = ending.failure;
        scriptFinished_ = !failure_;
        committing_.reset();
      },
  };
  for (const JournalRecord& each : records) std::visit(replay, each);

  if (committing_ && committing_->commit) {
    state_ = State::Committing;
    context_.ports.store.publish(id(), *committing_->commit);
  }
}

bool Job::awaitsRejoiningNodes() const {
  if (context_.now - stateSince_ > std::min(kRejoinWait, context_.config.nodeTimeout)) return false;
  const auto isAway = [&](const Task& task) {
    return task.state() != Task::State::Succeeded && task.output() && !context_.resources.findNode(task.output()->node);
  };
  return std::ranges::any_of(
      blocks_, [&](const auto& each) { return !each->isClosed() && std::ranges::any_of(each->tasks(), isAway); });
}

}  // namespace bobbin
