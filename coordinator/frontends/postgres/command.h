#pragma once

#include <variant>

#include "coordinator/frontends/postgres/copy_formats.h"

// A client's statement, by who deals with it. Everything that DuckDB has goes to the planner as a `Sql`.
namespace bobbin::postgres {

struct Sql {
  std::string text;
  /// Where it begins in the client's message.
  size_t offset = 0;
  /// Its first words, as a command tag has them.
  std::string verb;
  /// What a PREPARE or a SET names, so that `DEALLOCATE ALL` and `RESET ALL` can undo it.
  std::string subject;
};

struct Assignment {
  std::string name;
  /// Nothing stands for the default.
  std::optional<std::string> value;
};

struct SetCommand {
  std::string verb;
  std::vector<Assignment> assignments;
  bool isLocal = false;
};

struct TransactionCommand {
  enum class Kind : uint8_t { Begin, Commit, Rollback, Savepoint, Release, RollbackTo };

  Kind kind = Kind::Begin;
  std::string savepoint;
  std::vector<Assignment> modes;
  bool chains = false;
};

/// CLOSE, DEALLOCATE, DISCARD and RESET ALL.
struct ForgetCommand {
  enum class Kind : uint8_t { Cursor, Statement, Settings, TemporaryTables, Nothing, Everything };

  Kind kind = Kind::Nothing;
  std::string verb;
  /// Nothing stands for all.
  std::optional<std::string> name;
};

struct DeclareCommand {
  std::string cursor;
  bool isBinary = false;
  bool isHeld = false;
  Sql query;
};

struct FetchCommand {
  /// The last two go to one row.
  enum class Direction : uint8_t { Steps, Absolute, Relative };
  static constexpr int64_t kAll = INT64_MAX / 2;

  std::string cursor;
  bool onlyMoves = false;
  Direction direction = Direction::Steps;
  int64_t count = 1;
};

struct CopyCommand {
  /// Of the rows to send, or of the columns to fill.
  Sql query;
  /// For FROM STDIN, the table and its list of columns, as written.
  std::string target;
  CopyOptions options;
};

struct Command {
  std::variant<std::monostate, Sql, SetCommand, TransactionCommand, ForgetCommand, DeclareCommand, FetchCommand,
               CopyCommand>
      what;
  /// The highest n of its $n.
  size_t parameters = 0;

  /// Whether it may run in a transaction that has failed.
  bool endsFailure() const;
};

/// Without the empty ones. Throws a SqlError for one of ours that is malformed.
std::vector<Command> parseCommands(const std::string& sql);

}  // namespace bobbin::postgres
