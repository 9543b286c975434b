#include "coordinator/core/task.h"

#include <fmt/format.h>

#include "common/invariant.h"
#include "common/log.h"
#include "coordinator/core/job.h"

namespace bobbin {
namespace {

constexpr uint32_t kMaxContainersLost = 50;
constexpr uint32_t kMaxOutputsLost = 20;

bool isUnderWay(Task::State state) { return state != Task::State::Dormant && state != Task::State::Succeeded; }

}  // namespace

bool TaskOrder::operator()(const Task* left, const Task* right) const {
  return std::pair(left->block().id(), left->index()) < std::pair(right->block().id(), right->index());
}

Task::Task(SubQuery& block, TaskIndex index) : block_(block), index_(index) {}

Context& Task::context() const { return block_.session().context(); }

const TaskSpec& Task::spec() const { return block_.spec().tasks[index_]; }

void Task::enter(State next) {
  invariant(next != State::Succeeded || output_, "a task that has succeeded has output");
  if (isUnderWay(state_)) block_.job().scheduler().remove(*this);
  const State previous = std::exchange(state_, next);
  if (next == State::Scheduled) preferred_ = block_.nodeHoldingMostOf(spec());
  if (next == State::Waiting || next == State::Scheduled) block_.job().scheduler().add(*this);
  block_.taskMoved(index_, previous, next);
}

void Task::record(const JournalRecord& record) const {
  if (block_.job().isScript()) block_.job().record(record);
}

void Task::demand() {
  if (state_ != State::Dormant) return;
  enter(State::Waiting);
  review();
}

bool Task::demandInputs() {
  bool ready = true;
  for (const ExchangeRead& read : spec().reads) {
    if (!block_.session().blocks().at(read.block).demandOutput(read.producers)) ready = false;
  }
  return ready;
}

void Task::review() {
  if (state_ != State::Waiting && state_ != State::Scheduled) return;
  const State next = demandInputs() && context().now >= notBefore_ ? State::Scheduled : State::Waiting;
  if (next != state_) enter(next);
}

void Task::cancel() {
  if (!isUnderWay(state_)) return;
  cancelAttempts();
  enter(State::Dormant);
}

ContainerRequest Task::containerRequest() const {
  ContainerRequest request = block_.job().containerRequest();
  if (memory_) request.memory = memory_;
  request.preferred = preferred_;
  request.speculative = state_ == State::Running;
  request.avoided = request.speculative ? attempts_.back().status().node : avoided_;
  return request;
}

bool Task::start(Container& container) {
  const bool speculative = state_ == State::Running;
  if (!demandInputs()) {
    enter(speculative ? State::Running : State::Waiting);
    return false;
  }
  Context& shared = context();
  Assignment assignment{block_.exchange().instantiateSink({index_}, shared.uniqueNumber()),
                        block_.session().spec().exchange, block_.spec().plan, spec().fragments};
  assignment.digestsRows = !block_.spec().isDeterministic && block_.spec().collect == Collect::No;
  for (const ExchangeRead& read : spec().reads) {
    Exchange& input = block_.session().blocks().at(read.block).exchange();
    for (SourceHandle& handle : input.getSourceHandles(read.partitions, read.producers)) {
      assignment.inputs.push_back({read.input, std::move(handle)});
    }
  }
  attempts_.emplace_back(assignment.sink.id, container, speculative, shared.now, shared.ports.clock.wallTime());
  container.attempt = assignment.sink.id;
  hasSpeculated_ = speculative;
  if (speculative) ++shared.counters.speculativeAttempts;
  enter(State::Running);
  shared.ports.runners.assign(container.id, assignment);
  return true;
}

void Task::speculate() {
  if (state_ != State::Running || std::exchange(hasSpeculated_, true)) return;
  block_.job().scheduler().add(*this);
}

TaskAttempt* Task::findRunning(AttemptNumber number) {
  for (TaskAttempt& attempt : attempts_) {
    if (attempt.status().id.number == number && attempt.isRunning()) return &attempt;
  }
  return nullptr;
}

void Task::endAttempt(TaskAttempt& attempt, TaskAttempt::State state, std::optional<Failure> failure) {
  attempt.end(state, context().ports.clock.wallTime(), std::move(failure));
  ++context().counters.attempts[attempt.status().state];
}

void Task::cancelAttempts() {
  for (TaskAttempt& attempt : attempts_) {
    if (!attempt.isRunning()) continue;
    endAttempt(attempt, TaskAttempt::State::Killed);
    if (Container* container = context().resources.findContainer(attempt.status().container)) {
      container->cancelledAt = context().now;
    }
  }
}

void Task::attemptSucceeded(TaskAttempt& attempt, const SinkOutput& output) {
  Context& shared = context();
  const AttemptStatus& status = attempt.status();
  if (output.partitionBytes.size() > block_.spec().partitionCount) {
    return attemptFailed(attempt, {ErrorKind::Internal, "a task reported partitions that its block does not have"}, "");
  }
  const NodeInfo& node = shared.resources.findNode(status.node)->info;
  const SinkVerdict verdict = block_.exchange().sinkFinished({index_, status.id.number, node.httpAddress}, output);
  if (verdict == SinkVerdict::Discarded) return endAttempt(attempt, TaskAttempt::State::Killed);

  endAttempt(attempt, TaskAttempt::State::Succeeded);
  cancelAttempts();
  // A node is blamed only for a task that then succeeds elsewhere, so a bad task cannot exclude good nodes.
  for (const TaskAttempt& earlier : attempts_) {
    const AttemptStatus& failed = earlier.status();
    if (failures_ > 0 && failed.failure && failed.failure->kind == ErrorKind::Internal && failed.node != status.node) {
      shared.resources.strike(failed.node, shared.now);
    }
  }
  failures_ = 0;

  // Consumers are voided before the new output is journaled, so no prefix of the journal mixes old and new.
  if (verdict == SinkVerdict::ChosenWithDifferentData && output_) {
    log::warn("a rerun differs; redoing what was derived from it",
              {{"job", status.id.job}, {"block", status.id.block}, {"task", index_}});
    block_.invalidateConsumers(index_);
  }
  output_ = {status.id, node.name, node.storageId, output.fingerprint, status.stats};
  record(SinkChosen{*output_, attemptCount(), SizeSummary::of(output.partitionBytes)});
  shared.counters.shuffledBytes += status.stats.bytesOut;
  block_.measure(*output_, output.partitionBytes);
  block_.timeRun(shared.now - attempt.startedAt());
  enter(State::Succeeded);
}

void Task::attemptFailed(TaskAttempt& attempt, const Failure& failure, const std::string& logTail) {
  const AttemptStatus& status = attempt.status();
  log::warn("attempt failed", {{"job", status.id.job},
                               {"block", status.id.block},
                               {"task", index_},
                               {"container", status.container},
                               {"node", status.node},
                               {"code", errorCode(failure.kind)},
                               {"error", failure.message}});
  endAttempt(attempt, TaskAttempt::State::Failed, failure);
  const bool copyIsRunning = std::ranges::any_of(attempts_, &TaskAttempt::isRunning);
  // Leaves the queue first: the reaction changes what the scheduler files it under.
  block_.job().scheduler().remove(*this);
  if (const std::optional<Failure> fatal = react(attempt, failure); fatal && !copyIsRunning) {
    return block_.job().fail(*fatal, FailureSite{status, attemptCount(), spec().label, logTail});
  }
  if (copyIsRunning) return;
  enter(State::Waiting);
  review();
}

std::optional<Failure> Task::react(const TaskAttempt& attempt, const Failure& failure) {
  const NodeName& node = attempt.status().node;
  switch (failure.kind) {
    case ErrorKind::OutOfMemory:
      return growMemory(attempt, failure);
    case ErrorKind::OutputLost:
    case ErrorKind::FetchFailed:
      if (!failure.producer) return charge(failure);
      block_.session().query()->inputUnreadable(failure);
      return std::nullopt;
    case ErrorKind::Disk:
    case ErrorKind::DiskFull:
      context().resources.exclude(node, context().now, failure.message);
      [[fallthrough]];
    case ErrorKind::Internal:
      avoided_ = node;
      return charge(failure);
    case ErrorKind::ContainerLost:
    case ErrorKind::Killed:
      if (++containersLost_ <= kMaxContainersLost) return std::nullopt;
      return Failure{ErrorKind::ContainerLost,
                     fmt::format("a task lost its container {} times; last: {}", containersLost_, failure.message)};
    case ErrorKind::User:
    case ErrorKind::Timeout:
    case ErrorKind::NoResources:
    case ErrorKind::NotReproducible:
      break;
  }
  return failure;
}

std::optional<Failure> Task::charge(const Failure& failure) {
  notBefore_ = context().now + backOff(++failures_);
  const uint32_t retries = block_.job().settings().taskRetries;
  if (failures_ <= retries) return std::nullopt;
  return Failure{failure.kind, fmt::format("{}\nThe task was given up after {} failed attempt(s); task_retries is {}.",
                                           failure.message, failures_, retries)};
}

std::optional<Failure> Task::growMemory(const TaskAttempt& attempt, const Failure& failure) {
  const uint64_t largest = context().resources.largestMemory();
  const uint32_t retries = block_.job().settings().taskRetries;
  const bool canGrow = attempt.memory() < largest;
  if (++failures_ > retries || !canGrow) {
    return Failure{
        ErrorKind::OutOfMemory,
        fmt::format("a task ran out of memory in a container of {}. Raise {}, or set more partitions.\n{}",
                    formatBytes(attempt.memory()),
                    canGrow ? "container_memory" : "the agents' memory and container_memory", failure.message)};
  }
  // The last retry gets all that any node has.
  memory_ = failures_ == retries ? largest : std::min(2 * attempt.memory(), largest);
  return std::nullopt;
}

void Task::loseOutput(bool mayReturn, const std::string& reason) {
  if (state_ != State::Succeeded) return;
  block_.exchange().sinkLost({index_});
  outputMayReturn_ = mayReturn;
  ++context().counters.outputsLost;
  enter(State::Dormant);
  if (++outputsLost_ <= kMaxOutputsLost || !block_.session().job()) return;
  block_.job().fail({ErrorKind::OutputLost, fmt::format("the output of block {}, task {} was lost {} times; last: {}",
                                                        block_.id(), index_, outputsLost_, reason)});
}

void Task::restoreOutput(const Node& node) {
  if (state_ == State::Succeeded || !output_ || !outputMayReturn_) return;
  if (output_->node != node.info.name || output_->storageId != node.info.storageId) return;
  const SinkLocation location{index_, output_->attempt.number, node.info.httpAddress};
  block_.exchange().sinkFinished(location, {.fingerprint = output_->fingerprint});
  cancelAttempts();
  enter(State::Succeeded);
}

void Task::invalidate() {
  if (state_ == State::Running) {
    cancelAttempts();
    enter(State::Waiting);
  }
  if (!output_) return;
  // Downstream first, for the journal's sake: see `attemptSucceeded`.
  const SinkInvalidated invalidated{output_->attempt};
  output_.reset();
  block_.invalidateConsumers(index_);
  record(invalidated);
  replay(invalidated);
}

void Task::replay(const SinkChosen& record) {
  const ChosenSink& sink = record.sink;
  output_ = sink;
  attemptsBeforeRestart_ = record.attempts;
  Exchange& exchange = block_.exchange();
  exchange.sinkLost({index_});
  exchange.sinkFinished({index_, sink.attempt.number}, {.fingerprint = sink.fingerprint});
  block_.measure(sink, record.sizes.estimate(block_.spec().partitionCount));
  if (block_.session().exchanges().outlivesNodes()) return enter(State::Succeeded);
  // It is out of reach until its node registers again.
  exchange.sinkLost({index_});
  outputMayReturn_ = true;
}

void Task::replay(const SinkInvalidated&) {
  output_.reset();
  block_.exchange().sinkLost({index_});
  if (state_ == State::Succeeded) enter(State::Dormant);
}

}  // namespace bobbin
