#pragma once

#include "coordinator/frontends/postgres/command.h"
#include "coordinator/frontends/postgres/settings.h"
#include "coordinator/service/connection.h"

namespace bobbin::postgres {

/// A connection's transaction. It and each savepoint are a position in the session's changes, and a copy of the
/// settings. Calls throw a SqlError.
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
  };

  Transaction(Connection& connection, Settings& settings, Hooks hooks)
      : connection_(connection), settings_(settings), hooks_(std::move(hooks)) {}

  /// Before each statement.
  void admit(const Command& command);
  /// Returns its tag.
  std::string run(const TransactionCommand& command);
  void fail();
  void endImplicit();
  /// Forgets all that the session has ever done.
  void discardSession();
  void notePublication() { ++publications_; }

  State state() const { return state_; }
  bool isExplicit() const { return state_ >= State::Open; }
  WallMicros startedAt() const { return startedAt_; }

 private:
  struct Mark {
    std::string name;
    SessionPosition position = 0;
    Settings settings;
    uint64_t publications = 0;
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
};

}  // namespace bobbin::postgres
