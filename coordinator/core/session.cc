#include "coordinator/core/session.h"

#include "common/invariant.h"
#include "coordinator/core/job.h"

namespace bobbin {
namespace {

/// About what the rest of a statement's spec takes.
constexpr uint64_t kBytesPerChange = 4 * kKiB;

/// A change is restored from its outcome, so what went into it need not be kept.
std::shared_ptr<const JobSpec> withoutValues(const std::shared_ptr<const JobSpec>& spec) {
  if (!spec->client) return spec;
  return std::make_shared<const JobSpec>(JobSpec{.sql = spec->sql,
                                                 .settings = spec->settings,
                                                 .secrets = spec->secrets,
                                                 .client = ClientRequest{.settings = spec->client->settings}});
}

}  // namespace

ParseScript Session::scriptOf(const JobId& job, const JobSpec& spec) {
  return {job, spec.toJson(), spec.secrets, spec.client};
}

Session::Session(Context& context, SessionSpec spec) : context_(context), spec_(std::move(spec)), blocks_(*this) {}

ExchangeManager& Session::exchanges() const {
  return usesSpool() ? *context_.ports.spoolExchange : context_.ports.localExchange;
}

Query* Session::query() const { return job_ ? job_->query() : nullptr; }

void Session::takeJob(Job& job) {
  invariant(state_ == State::Idle, "a session runs one job at a time");
  state_ = State::Busy;
  job_ = &job;
  vacatedNodes_.clear();
}

void Session::leave() {
  if (state_ == State::Busy) state_ = State::LastJob;
  if (state_ != State::Idle && state_ != State::Asking) return;
  close();
  if (hasUsedSpool() || !uncommitted_.empty())
    context_.ports.files.cleanUp({.spooledSession = hasUsedSpool() ? id() : "", .directories = uncommitted_});
}

std::optional<PlannerId> Session::jobIsEnding(bool failed) {
  blocks_.cancelTasks();
  if (failed || state_ == State::LastJob) stopPlanner();
  return stoppedPlanner_;
}

void Session::releaseBlocksOfJob() {
  if (state_ == State::LastJob) return close();
  releaseBlocks();
}

void Session::releaseBlocks() {
  std::vector<BlockId> kept = tableBlocks_;
  for (const SessionPosition savepoint : savepoints_) {
    if (savepoint > 0) std::ranges::copy(changes_.at(savepoint - 1).tableBlocks, std::back_inserter(kept));
  }
  blocks_.closeAllBut(kept);
}

bool Session::hasLeft(const NodeName& node) const { return job_ ? job_->hasLeft(node) : vacatedNodes_.contains(node); }

void Session::jobEnded() {
  const Job* ended = std::exchange(job_, nullptr);
  if (state_ == State::Closed) return;
  blocks_.forgetClosed();
  // Its client may have gone after the job had begun to clean up.
  if (std::exchange(state_, State::Idle) == State::LastJob) return leave();
  reply(ended->reply());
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

void Session::startPlanner() {
  if (planner_) return;
  planner_ = context_.uniqueNumber();
  context_.ports.planners.start(*planner_, spec_);
  for (const Changes& earlier : changes_) {
    if (job_ && earlier.job == job_->id()) break;
    tellPlanner(scriptOf(earlier.job, *earlier.spec));
    for (const RestoreStatement& statement : earlier.statements) tellPlanner(statement);
  }
}

void Session::parseScript() {
  startPlanner();
  tellPlanner(scriptOf(job_->id(), job_->spec()));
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
  const auto* failure = std::get_if<Failure>(&event.message);
  if (failure) stopPlanner();
  if (job_) return failure ? job_->plannerFailed(*failure) : job_->handle(event.message);
  if (state_ != State::Asking) return;
  if (failure) answered({.failure = *failure});
  if (const auto* warning = std::get_if<Warning>(&event.message)) warningsOfQuestion_.add(*warning);
  if (const auto* answer = std::get_if<Answer>(&event.message)) answered(*answer);
}

void Session::statementFinished(uint32_t index, const StatementOutcome& outcome) {
  noteChange(job_->id(), job_->accepted().spec, index, outcome);
}

void Session::noteChange(const JobId& job, const std::shared_ptr<const JobSpec>& spec, uint32_t index,
                         const StatementOutcome& outcome) {
  if (!outcome.sessionChange.empty()) {
    if (changes_.empty() || job.empty() || changes_.back().job != job) {
      const uint64_t before = changes_.empty() ? 0 : changes_.back().bytesSoFar;
      changes_.push_back({job, withoutValues(spec), {}, {}, before + kBytesPerChange + spec->sql.size()});
    }
    changes_.back().statements.push_back({index, outcome.sessionChange});
    changes_.back().tableBlocks = outcome.tableBlocks;
    changes_.back().bytesSoFar += outcome.sessionChange.size();
  }
  tableBlocks_ = outcome.tableBlocks;
  releaseBlocks();
}

void Session::startOver() {
  changes_.clear();
  tableBlocks_.clear();
  blocks_.closeAllBut({});
}

}  // namespace bobbin
