#include "coordinator/frontends/postgres/transaction.h"

namespace bobbin::postgres {

void Transaction::admit(const Command& command) {
  if (state_ == State::Failed && !command.endsFailure())
    throw SqlError("25P02", "current transaction is aborted, commands ignored until end of transaction block");
  if (state_ == State::None) start();
}

void Transaction::start() {
  state_ = State::Implicit;
  startedAt_ = wallNow();
  mark("");
}

void Transaction::mark(std::string name) {
  constexpr size_t kMostSavepoints = 1000;
  if (marks_.size() > kMostSavepoints || name.size() > JobSpec::kMaxLabelBytes)
    throw SqlError(state::kOverLimit, "a transaction may have {} savepoints, with names of {} bytes", kMostSavepoints,
                   JobSpec::kMaxLabelBytes);
  marks_.push_back({std::move(name), connection_.position(), settings_, publications_, lake_});
  keepMarks(marks_.size(), connection_.position());
}

size_t Transaction::find(const std::string& savepoint) const {
  for (size_t index = marks_.size() - 1; index > 0; --index) {
    if (marks_[index].name == savepoint) return index;
  }
  throw SqlError("3B001", "savepoint \"{}\" does not exist", savepoint);
}

void Transaction::keepMarks(size_t count, SessionPosition position) {
  marks_.erase(marks_.begin() + static_cast<ptrdiff_t>(count), marks_.end());
  std::vector<SessionPosition> positions;
  std::ranges::transform(marks_, std::back_inserter(positions), &Mark::position);
  connection_.rewind(position, positions);
}

void Transaction::rollBackTo(size_t mark) {
  settings_ = marks_[mark].settings;
  lake_ = marks_[mark].lake;
  if (std::exchange(publications_, marks_[mark].publications) != marks_[mark].publications)
    hooks_.warn({"01000", "NOT_ROLLED_BACK: a rollback does not undo COPY ... TO, so the files that it wrote stay"});
  keepMarks(mark + 1, marks_[mark].position);
}

void Transaction::end() {
  state_ = State::None;
  lake_ = {};
  settings_.endTransaction();
  keepMarks(0, connection_.position());
  hooks_.ended();
}

std::string Transaction::run(const TransactionCommand& command) {
  using enum TransactionCommand::Kind;
  if (!isExplicit() && (command.kind >= Savepoint || command.chains))
    throw SqlError(state::kNoTransaction, "that can only be used in transaction blocks");
  switch (command.kind) {
    case Begin:
      for (const auto& [name, value] : command.modes) settings_.set(name, value, true);
      if (isExplicit()) hooks_.warn({state::kInTransaction, "there is already a transaction in progress"});
      state_ = State::Open;
      return "BEGIN";
    case Savepoint:
      mark(command.savepoint);
      return "SAVEPOINT";
    case Release:
      keepMarks(find(command.savepoint), connection_.position());
      return "RELEASE";
    case RollbackTo:
      rollBackTo(find(command.savepoint));
      state_ = State::Open;
      return "ROLLBACK";
    case Commit:
    case Rollback:
      break;
  }
  if (!isExplicit()) hooks_.warn({state::kNoTransaction, "there is no transaction in progress"});
  const bool rollsBack = command.kind == Rollback || state_ == State::Failed;
  std::vector<Assignment> modes;
  for (const char* name : {"transaction_isolation", "transaction_read_only"})
    modes.push_back({name, settings_.get(name)});
  if (rollsBack) rollBackTo(0);
  // A commit that fails ends the transaction too.
  state_ = State::Implicit;
  commitImplicit();
  end();
  if (command.chains) {
    start();
    run({.kind = Begin, .modes = modes});
  }
  return rollsBack ? "ROLLBACK" : "COMMIT";
}

void Transaction::fail() {
  if (state_ == State::Open) state_ = State::Failed;
  if (state_ != State::Implicit) return;
  rollBackTo(0);
  end();
}

void Transaction::note(const Reply& reply) {
  if (reply.hasPublished && reply.report.changeVerb == "COPY") ++publications_;
  if (state_ != State::None) lake_ = {reply.report.lakeChanges, reply.report.writesLake};
}

void Transaction::commitImplicit() {
  if (state_ == State::Implicit && lake_.needsCommit) hooks_.commitLake();
}

void Transaction::endImplicit() {
  if (state_ == State::Implicit) end();
}

void Transaction::discardSession() {
  if (isExplicit()) throw SqlError(state::kInTransaction, "DISCARD ALL cannot run inside a transaction block");
  commitImplicit();
  keepMarks(0, 0);
  connection_.forgetSecrets();
  settings_.resetAll();
  end();
}

}  // namespace bobbin::postgres
