#include "coordinator/core/session.h"

#include "common/invariant.h"
#include "coordinator/core/job.h"

namespace bobbin {

Session::Session(Context& context, SessionSpec spec) : context_(context), spec_(std::move(spec)), blocks_(*this) {}

ExchangeManager& Session::exchanges() const {
  return usesSpool() ? *context_.ports.spoolExchange : context_.ports.localExchange;
}

Query* Session::query() const { return job_ ? job_->query() : nullptr; }

void Session::takeJob(Job& job) {
  invariant(state_ == State::Idle, "a session runs one job at a time");
  state_ = State::Busy;
  job_ = &job;
}

void Session::leave() {
  if (state_ == State::Busy) state_ = State::LastJob;
  if (state_ != State::Idle) return;
  close();
  if (usesSpool()) context_.ports.files.cleanUp({.spooledSession = id()});
}

std::optional<PlannerId> Session::jobIsEnding(bool failed) {
  blocks_.cancelTasks();
  if (failed || state_ == State::LastJob) stopPlanner();
  return stoppedPlanner_;
}

void Session::releaseBlocksOfJob() {
  if (state_ == State::LastJob) return close();
  blocks_.closeAllBut(tableBlocks_);
}

void Session::jobEnded() {
  job_ = nullptr;
  if (state_ == State::Closed) return;
  blocks_.forgetClosed();
  // Its client may have gone after the job had begun to clean up.
  if (std::exchange(state_, State::Idle) == State::LastJob) leave();
}

void Session::close() {
  state_ = State::Closed;
  stopPlanner();
  blocks_.closeAllBut({});
  context_.ports.agents.releaseSession(id());
}

void Session::stopPlanner() {
  if (!planner_) return;
  context_.ports.planners.stop(*planner_);
  stoppedPlanner_ = std::exchange(planner_, std::nullopt);
}

void Session::parseScript() {
  if (!planner_) {
    planner_ = context_.uniqueNumber();
    context_.ports.planners.start(*planner_, spec_);
    for (const Changes& earlier : changes_) {
      if (earlier.job == job_->id()) break;
      tellPlanner(ParseScript{earlier.job, earlier.spec->toJson(), earlier.spec->secrets});
      for (const RestoreStatement& statement : earlier.statements) tellPlanner(statement);
    }
  }
  tellPlanner(ParseScript{job_->id(), job_->spec().toJson(), job_->spec().secrets});
}

void Session::restoreScript() {
  if (changes_.empty() || changes_.back().job != job_->id()) return;
  for (const RestoreStatement& statement : changes_.back().statements) tellPlanner(statement);
}

void Session::tellPlanner(const ToPlanner& message) {
  if (planner_) context_.ports.planners.send(*planner_, message);
}

void Session::handle(const PlannerMessage& event) {
  if (event.planner != planner_) return;
  if (const auto* failure = std::get_if<Failure>(&event.message)) {
    stopPlanner();
    if (job_) job_->plannerFailed(*failure);
  } else if (job_) {
    job_->handle(event.message);
  }
}

void Session::statementFinished(uint32_t index, const StatementOutcome& outcome) {
  if (!outcome.sessionChange.empty()) {
    if (changes_.empty() || changes_.back().job != job_->id()) changes_.push_back({job_->id(), job_->accepted().spec});
    changes_.back().statements.push_back({index, outcome.sessionChange});
  }
  tableBlocks_ = outcome.tableBlocks;
  blocks_.closeAllBut(tableBlocks_);
}

void Session::startOver() {
  changes_.clear();
  tableBlocks_.clear();
  blocks_.closeAllBut({});
}

}  // namespace bobbin
