#include <fmt/format.h>

#include <numeric>

#include "common/invariant.h"
#include "common/log.h"
#include "coordinator/core/job.h"

namespace bobbin {

void Session::ask(std::shared_ptr<const JobSpec> statement) {
  invariant(state_ == State::Idle, "a connection has one statement at a time");
  state_ = State::Asking;
  question_ = std::move(statement);
  startPlanner();
  tellPlanner(Question{scriptOf("", *question_), blocks_.nextId()});
}

void Session::answered(Answer answer) {
  state_ = State::Idle;
  const std::shared_ptr<const JobSpec> statement = std::exchange(question_, nullptr);
  const WarningList warnings = std::exchange(warningsOfQuestion_, {});
  if (answer.needsJob) return reply({.needsJob = true});
  if (!answer.outcome.sessionChange.empty()) {
    answer.failure = excessOf(answer.outcome);
    if (answer.failure) {
      stopPlanner();
    } else {
      noteChange("", statement, 0, answer.outcome);
      blocks_.forgetClosed();
    }
  }
  reply({.failure = std::move(answer.failure),
         .warnings = warnings.all(),
         .report = std::move(answer.outcome.report).value_or(ClientReport()),
         .pages = std::move(answer.pages)});
}

void Session::reply(Reply reply) {
  reply.position = changes_.size();
  context_.ports.replied(id(), std::move(reply));
}

void Session::cancel() {
  const Failure cancelled{ErrorKind::Killed, kCancelled};
  if (job_) return job_->fail(cancelled);
  if (state_ != State::Asking) return;
  stopPlanner();
  answered({.failure = cancelled});
}

void Session::rewind(SessionPosition position, std::vector<SessionPosition> savepoints) {
  invariant(state_ == State::Idle && position <= changes_.size(), "an idle connection goes back to where it has been");
  savepoints_ = std::move(savepoints);
  if (position < changes_.size()) {
    stopPlanner();
    changes_.resize(position);
    tableBlocks_ = changes_.empty() ? std::vector<BlockId>() : changes_.back().tableBlocks;
  }
  releaseBlocks();
  blocks_.forgetClosed();
}

std::optional<Failure> Session::excessOf(const StatementOutcome& outcome) {
  if (outcome.sessionChange.empty()) return std::nullopt;
  const auto excess = [](std::string_view what, uint64_t bytes, std::string_view key, uint64_t limit) {
    return Failure{ErrorKind::NoResources, fmt::format("{} would take {}, over the coordinator's {} of {}", what,
                                                       formatBytes(bytes), key, formatBytes(limit))};
  };
  uint64_t memory = outcome.sessionChange.size() + (changes_.empty() ? 0 : changes_.back().bytesSoFar);
  // A statement that only drops tables is the way out.
  if (!std::ranges::includes(tableBlocks_, outcome.tableBlocks)) {
    uint64_t rows = 0;
    for (const BlockId table : outcome.tableBlocks) {
      const std::vector<uint64_t>& sizes = blocks_.at(table).reported().value().partitionBytes;
      rows += std::reduce(sizes.begin(), sizes.end());
    }
    const uint64_t limit = context_.config.sessionTablesSize;
    if (rows > limit) return excess("the session's tables", rows, "session_tables_size", limit);
    for (const SubQuery& block : blocks_.from(0)) memory += block.spec().plan.size();
  }
  const uint64_t limit = context_.config.sessionMemory;
  if (memory <= limit) return std::nullopt;
  return excess("the statements and uploads that the session is made from", memory, "session_memory", limit);
}

bool Session::switchTo(ExchangeKind exchange) {
  if (exchange == spec_.exchange) return true;
  if (!blocks_.from(0).empty()) return false;
  hasLeftSpool_ = hasUsedSpool();
  spec_.exchange = exchange;
  return true;
}

void Session::vacate(const NodeName& node) {
  log::warn("an idle session's tables filled a work disk", {{"session", id()}, {"node", node}});
  blocks_.evictFrom(node);
  vacatedNodes_.insert(node);
}

}  // namespace bobbin
