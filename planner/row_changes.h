#pragma once

#include "planner/plan_runner.h"

namespace duckdb {
class LogicalComparisonJoin;
}

// INSERT, UPDATE, DELETE and MERGE, which DuckDB also makes of ON CONFLICT. DuckDB binds the statement, so its meaning
// and its errors are DuckDB's. Its plan is then turned into ordinary queries for the rows that it adds, changes and
// removes. Nothing here knows how a table is stored: that is a `ChangeTarget`.
namespace bobbin {

/// Rows to which a statement does one thing.
struct RowChange {
  /// A move is an update after which DuckDB has the row at the end of the table.
  enum class Kind : uint8_t { Insert, Update, Move, Delete };

  Kind kind = Kind::Insert;
  /// The stored columns as they are to be, or for a deletion as they were. Then, but for an insertion, the row's id. A
  /// join may have repeated an id.
  shared_ptr<StoredBlock> rows;
};

/// A table, for the length of one statement that changes it. Each change is checked against its constraints.
class ChangeTarget {
 public:
  virtual ~ChangeTarget() = default;

  /// What the statement's scan of the table needs of a rowid.
  enum class RowIds : uint8_t {
    /// Only that it is not NULL.
    Unused,
    /// That it tells rows apart, for `apply`.
    Unique,
    /// That too, and the statement itself reads it.
    Visible,
  };

  /// Replaces the scan in the slot by a plan with the same bindings.
  virtual void prepareScan(duckdb::Binder& binder, Plan& scan, RowIds ids) = 0;
  /// Runs a query whose first columns are rows for the table.
  virtual shared_ptr<StoredBlock> store(Bound rows) = 0;
  virtual void apply(const std::vector<RowChange>& changes) = 0;

  // Short cuts, which a target may have. Those that give a number of rows give none where they do not apply.

  /// For a statement that deals with each row alone, and so is one pass: `rows` are all that the table is to hold.
  virtual bool canRewrite() const { return false; }
  virtual void rewrite(Bound /*rows*/, RowChange::Kind /*kind*/) {}
  /// For a statement that only inserts these.
  virtual std::optional<uint64_t> append(Bound& /*rows*/) { return std::nullopt; }
  /// For one that only deletes the scan's rows that meet the conditions.
  virtual std::optional<uint64_t> removeUnread(LogicalGet& /*scan*/, const Exprs& /*conditions*/) {
    return std::nullopt;
  }
  /// May spare the scan, which is one side of a MERGE's join, rows that cannot match. It may replace the other side.
  virtual void narrowScan(const shared_ptr<duckdb::Binder>& /*binder*/, LogicalGet& /*scan*/,
                          duckdb::LogicalComparisonJoin& /*join*/) {}
};

/// Null unless the plan is of such a statement.
optional_ptr<duckdb::TableCatalogEntry> tableChangedBy(LogicalOperator& plan);

struct ChangedRows {
  /// INSERT, UPDATE, DELETE or MERGE.
  string verb;
  /// Counted only for a client, since that can take a pass of its own.
  uint64_t count = 0;
  /// The query for its RETURNING, if it has one.
  std::optional<Bound> returned;
};

ChangedRows changeRows(PlanRunner& runner, Bound statement, ChangeTarget& target);

}  // namespace bobbin
