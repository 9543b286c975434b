#pragma once

#include "coordinator/frontends/postgres/command.h"
#include "coordinator/frontends/postgres/settings.h"
#include "coordinator/service/connection.h"

namespace bobbin::postgres {

/// A connection's transaction. It and each savepoint are a position in the session's changes, and a copy of the
/// settings and of its changes to `lake`. Calls throw a SqlError.
///
///   None     -> Implicit   any statement. All up to the end of a Query, or to a Sync, stand or fall together.
///   Implicit -> None       they have ended, or one has failed
///   Implicit -> Open       BEGIN
///   Open     -> Failed     an error
///   Failed   -> Open       ROLLBACK TO
///   Open, Failed -> None   COMMIT or ROLLBACK
class Transaction {
 public:
  enum class State : uint8_t { None, Implicit, Open, Failed };

  struct Hooks {
    std::function<void(const SqlError&)> warn;
    std::function<void()> ended;
    /// Has the session commit the changes to `lake`.
    std::function<void()> commitLake;
  };

  Transaction(Connection& connection, Settings& settings, Hooks hooks)
      : connection_(connection), settings_(settings), hooks_(std::move(hooks)) {}

  /// Before each statement.
  void admit(const Command& command);
  /// Returns its tag.
  std::string run(const TransactionCommand& command);
  void fail();
  /// Before `endImplicit`, since it may fail.
  void commitImplicit();
  void endImplicit();
  /// Forgets all that the session has ever done.
  void discardSession();
  /// After each statement that has run.
  void note(const Reply& reply);

  State state() const { return state_; }
  bool isExplicit() const { return state_ >= State::Open; }
  const std::string& lakeChanges() const { return lake_.changes; }
  WallMicros startedAt() const { return startedAt_; }

 private:
  struct LakeState {
    std::string changes;
    bool needsCommit = false;
  };

  struct Mark {
    std::string name;
    SessionPosition position = 0;
    Settings settings;
    uint64_t publications = 0;
    LakeState lake;
  };

  void start();
  void mark(std::string name);
  size_t find(const std::string& savepoint) const;
  void keepMarks(size_t count, SessionPosition position);
  void rollBackTo(size_t mark);
  void end();

  Connection& connection_;
  Settings& settings_;
  const Hooks hooks_;
  State state_ = State::None;
  WallMicros startedAt_ = 0;
  /// The first is its start.
  std::vector<Mark> marks_;
  uint64_t publications_ = 0;
  LakeState lake_;
};

}  // namespace bobbin::postgres
