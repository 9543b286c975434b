#pragma once

#include "planner/row_changes.h"

namespace bobbin {

/// Changes a script's table by giving it another list of blocks. Rows keep the order that they have in DuckDB.
class ScriptTableTarget : public ChangeTarget {
 public:
  ScriptTableTarget(PlanRunner& runner, duckdb::TableCatalogEntry& table);

  void prepareScan(duckdb::Binder& binder, Plan& scan, RowIds ids) override;
  shared_ptr<StoredBlock> store(Bound rows) override;
  void apply(const std::vector<RowChange>& changes) override;
  bool canRewrite() const override { return true; }
  void rewrite(Bound rows, RowChange::Kind kind) override;

 private:
  shared_ptr<StoredBlock> storeQuery(const string& sql);
  shared_ptr<StoredBlock> mergeWithOldRows(const std::vector<RowChange>& changes);
  /// So that many small INSERTs do not make every later statement read many blocks.
  void joinSmallBlocks(StoredBlocks& blocks);
  /// `written` are those of the blocks that may have new values.
  void swapIn(const StoredBlocks& blocks, const StoredBlocks& written, bool removesValues);

  PlanRunner& runner_;
  duckdb::TableCatalogEntry& table_;
  const EntryName name_;
  /// SQL for the table's rows with their ids, once a scan has needed those.
  string numbered_;
};

}  // namespace bobbin
