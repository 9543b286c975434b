#pragma once

#include "planner/cut/leaves.h"
#include "planner/script_tables.h"

namespace bobbin {

/// Rows that lie in blocks.
struct StoredRows {
  StoredBlocks blocks;
  vector<LogicalType> types;
  /// If empty, `numberedNames`.
  vector<string> names;
};

/// Makes plans read blocks: in the place of a script's tables, and in SQL that the planner writes.
class TableScans {
 public:
  /// DuckDB's own rowid, but for the gaps that deletions leave there. It takes one task.
  static constexpr const char* kDenseRowId = "row_number() OVER () - 1";

  using Measure = std::function<ColumnStatistics(const StoredRows&)>;

  TableScans(ClientContext& context, const ScriptTables& tables);

  /// SQL for a FROM clause. It holds until `forgetLent`.
  string lend(StoredRows rows);
  void forgetLent();
  StoredRows rowsOf(const duckdb::TableCatalogEntry& table) const;

  /// Binds a query as a part of the plan that `binder` has made. Its root is a projection.
  Plan bindPart(duckdb::Binder& binder, const string& sql);
  /// Replaces the scan of a table by one of `source`, which has its stored columns under `numberedNames`. The
  /// expression `rowId` stands for its rowid.
  void replace(duckdb::Binder& binder, Plan& scan, const string& source, const string& rowId);
  /// Points every scan at its blocks. Call it before optimising. `measure` may be empty.
  void redirect(duckdb::Binder& binder, Plan& plan, const Measure& measure);

 private:
  ClientContext& context_;
  const ScriptTables& tables_;
  shared_ptr<struct LentRows> lent_;
};

}  // namespace bobbin
