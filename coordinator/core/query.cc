#include "coordinator/core/query.h"

#include "common/invariant.h"
#include "common/log.h"
#include "coordinator/core/job.h"

namespace bobbin {
namespace {

/// After this many unreadable outputs, the rest of a node's are not worth finding out one at a time.
constexpr uint32_t kUnreadableToDistrustNode = 8;

}  // namespace

Query::Query(Job& job, StatementContext statement)
    : job_(job), context_(job.context()), blocks_(job.session().blocks()), statement_(statement) {}

void Query::enterPlanning() {
  state_ = State::Planning;
  planningSince_ = context_.now;
}

Duration Query::timeInPlanning() const {
  return state_ == State::Planning ? context_.now - planningSince_ : Duration::zero();
}

void Query::start(bool isRepeat) {
  invariant(state_ == State::New, "a query starts once");
  enterPlanning();
  job_.session().tellPlanner(RunStatement{statement_, isRepeat});
}

void Query::runBlock(BlockSpec spec) {
  invariant(state_ == State::Planning || state_ == State::Running, "blocks come while their statement runs");
  invariant(spec.id >= statement_.firstBlock, "a statement leaves earlier blocks alone");
  SubQuery* block = blocks_.find(spec.id);
  // No block of format 1 says that it is deterministic, which is no reason to run it again.
  if (block && !block->spec().isDeterministic) spec.isDeterministic = false;
  if (block && block->spec() != spec) {
    dropBlocks(spec.id);
    block = nullptr;
  }
  if (!block) {
    job_.record(spec);
    block = &blocks_.add(std::move(spec), statement_.firstBlock);
  }
  state_ = State::Running;
  block->start();
}

void Query::dropBlocks(BlockId first) {
  log::info("planning differs from the journal; later blocks will run again", {{"job", job_.id()}, {"block", first}});
  job_.record(BlocksDropped{first});
  blocks_.dropFrom(first);
}

void Query::handle(const CollectionFinished& event) {
  SubQuery* block = blocks_.find(event.block);
  if (state_ == State::Running && block) block->collectionFinished(event);
}

void Query::handle(const FetchPortTried& event) {
  for (auto& [ends, inquiry] : inquiries_) inquiry.handle(event);
}

void Query::advance() {
  actOnVerdicts();
  while (job_.state() == Job::State::Running && !changedBlocks_.empty()) {
    for (const BlockId changed : std::exchange(changedBlocks_, {})) {
      if (SubQuery* block = blocks_.find(changed)) block->advance();
    }
    job_.scheduler().reviewWaiting();
  }
}

void Query::blockReported() {
  if (std::ranges::any_of(blocks_.from(statement_.firstBlock), &SubQuery::isWanted)) return;
  // A rerun that nothing waits for could only change data that the planner is about to act on.
  blocks_.cancelTasks();
  enterPlanning();
}

void Query::finish() {
  invariant(state_ == State::Planning, "a statement ends after its blocks");
  auto own = blocks_.from(statement_.firstBlock);
  const auto unasked = std::ranges::find(own, SubQuery::State::New, &SubQuery::state);
  if (unasked != own.end()) dropBlocks((*unasked).id());
  state_ = State::Finished;
}

void Query::replayFinished() {
  for (SubQuery& block : blocks_.from(statement_.firstBlock)) block.replayFinished();
  state_ = State::Finished;
}

void Query::cancel() {
  if (state_ != State::Finished) state_ = State::Cancelled;
}

Task* Query::producerOf(const Failure& failure) {
  const AttemptId& id = failure.producer.value();
  Task* producer = blocks_.findTask(id);
  const bool isChosen = producer && producer->state() == Task::State::Succeeded && producer->output()->attempt == id;
  return isChosen && !producer->block().isClosed() ? producer : nullptr;
}

void Query::inputUnreadable(const Failure& failure) {
  Task* producer = producerOf(failure);
  if (!producer) return;
  const NodeName node = producer->output()->node;
  producer->outputIsUnreadable(failure);
  if (job_.session().exchanges().outlivesNodes()) return;
  if (failure.kind == ErrorKind::FetchFailed || ++unreadableByNode_[node] % kUnreadableToDistrustNode == 0) {
    context_.resources.exclude(node, context_.now);
    blocks_.nodeLost(node);
  }
}

bool Query::inquire(const AttemptStatus& attempt, const Failure& failure) {
  const Task* producer = producerOf(failure);
  if (!producer) return false;
  const NodeName& holder = producer->output()->node;
  const auto entry = inquiries_.try_emplace({attempt.node, holder}, context_, job_.id(), attempt.node, holder).first;
  entry->second.failedAttempts.emplace_back(attempt.id, failure);
  return true;
}

void Query::actOnVerdicts() {
  for (auto next = inquiries_.begin(); next != inquiries_.end();) {
    const FetchInquiry::Verdict verdict = next->second.verdict(context_.now);
    const auto current = next++;
    if (verdict == FetchInquiry::Verdict::Pending) continue;
    const auto ended = inquiries_.extract(current);
    const auto& [reader, holder] = ended.key();
    if (verdict == FetchInquiry::Verdict::Reader) {
      log::warn("a node cannot fetch from one that others can", {{"node", reader}, {"holder", holder}});
      context_.resources.exclude(reader, context_.now);
    }
    for (const auto& [attempt, failure] : ended.mapped().failedAttempts) {
      if (verdict == FetchInquiry::Verdict::Holder) inputUnreadable(failure);
      if (Task* task = blocks_.findTask(attempt)) task->retryNow();
    }
  }
}

}  // namespace bobbin
