#pragma once

#include "planner/cut/input.h"

namespace bobbin {

struct TableName {
  string catalog;
  string schema;
  string name;

  BOBBIN_FIELDS(TableName, catalog, schema, name)
};

/// The rows of a script's tables. DuckDB's catalog has each table, empty; its rows are the output of some blocks, which
/// the cluster keeps, and computes again if they are lost, until the table is dropped.
class ScriptTables {
 public:
  /// These need an open transaction.
  explicit ScriptTables(ClientContext& context) : context_(context) {}

  bool exists(const TableName& name) const { return identify(name).has_value(); }
  void append(const TableName& name, shared_ptr<StoredBlock> block);
  /// Points the plan's scans of tables at their blocks.
  void redirectScans(Plan& plan) const;
  /// Forgets the tables that have been dropped or replaced.
  std::vector<BlockId> liveBlocks();

 private:
  struct Table {
    TableName name;
    StoredBlocks blocks;
  };

  std::optional<idx_t> identify(const TableName& name) const;

  ClientContext& context_;
  /// By the id of their catalog entry.
  std::map<idx_t, Table> tables_;
};

}  // namespace bobbin
