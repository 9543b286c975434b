#pragma once

#include "coordinator/core/events.h"

namespace bobbin {

struct Context;

/// One publication of a statement's files. It alone says whether a kill came in time.
///
///   Announced   -> Writing       the journal holds its staging directory, so the planner may make that
///   Writing     -> Staged        the planner has named its files
///   Staged      -> Decided       no commit to an overlapping target is ahead of it; the decision is journaled
///   Decided     -> Publishing    the decision is durable
///   Publishing  -> Published     the target is wholly new
///               -> Abandoned     the target refused it, and is wholly old
///               -> Interrupted   storage failed, and the target may be neither
///   Interrupted -> Publishing    after a back-off, for as long as it takes
///   Announced, Writing, Staged -> Abandoned   its job is failing, or there is nothing to publish
///
/// A commit that the journal shows as decided starts as Decided, and one of tables' metadata alone as Writing.
class Commit {
 public:
  enum class State : uint8_t { Announced, Writing, Staged, Decided, Publishing, Interrupted, Published, Abandoned };

  /// The staging directory must have been appended to the journal.
  Commit(Context& context, JobId job, const StagingDirectory& staging);
  /// With no files.
  Commit(Context& context, JobId job) : context_(context), job_(std::move(job)), staging_(), state_(State::Writing) {}
  /// From the journal.
  Commit(Context& context, JobId job, StatementOutcome decided);
  Commit(const Commit&) = delete;
  ~Commit();

  void stage(StatementOutcome outcome);
  /// False if it is too late.
  bool abandon();
  void handle(const CommitFinished& event);
  /// Takes the step, if any, that the journal, the clock or the commits ahead of it now allow.
  void advance();

  State state() const { return state_; }
  /// Whether only storage can still say how it ends.
  bool isBeyondRecall() const { return state_ >= State::Decided && state_ <= State::Interrupted; }
  const StagingDirectory& staging() const { return staging_; }
  const StatementOutcome& outcome() const { return outcome_; }
  /// Why it was abandoned or interrupted, unless that was asked for.
  const std::optional<Failure>& failure() const { return failure_; }
  /// For people; empty unless something holds it up.
  std::string waitingFor() const;

 private:
  void enter(State next);
  const Commit* overlappingCommitAhead() const;
  void decide();
  void publish();

  Context& context_;
  const JobId job_;
  const StagingDirectory staging_;
  State state_;
  StatementOutcome outcome_;
  /// What must be durable before it leaves Announced or Decided.
  JournalPosition awaited_ = 0;
  std::optional<Failure> failure_;
  uint32_t interruptions_ = 0;
  TimePoint retryAt_;
};

}  // namespace bobbin
