#pragma once

#include "planner/cut/input.h"

namespace duckdb {
class StandardEntry;
class TableCatalogEntry;
}  // namespace duckdb

namespace bobbin {

/// Of a table or a sequence.
struct EntryName {
  string catalog;
  string schema;
  string name;

  static EntryName of(const duckdb::StandardEntry& entry);
  /// Quoted and qualified.
  string sql() const;
  BOBBIN_FIELDS(EntryName, catalog, schema, name)
};

/// The rows of a script's tables. DuckDB's catalog has each table, empty; its rows are the output of a list of blocks,
/// which the cluster keeps, and computes again if they are lost, for as long as a list has them. Blocks never change,
/// so a change of a table swaps its list, and a rollback restores the lists.
class ScriptTables {
 public:
  struct List {
    EntryName table;
    StoredBlocks blocks;
  };
  /// By name, in lower case: a table's entry in the catalog does not outlast an ALTER.
  using Lists = std::map<string, List>;

  struct Piece {
    BlockId block = 0;
    uint64_t rows = 0;
    vector<uint64_t> taskBytes;

    vector<uint64_t> partitionBytes;
    BOBBIN_FIELDS(Piece, block, rows, taskBytes, partitionBytes)
  };

  /// How a statement changed one list.
  struct Edit {
    EntryName table;
    idx_t kept = 0;
    vector<Piece> added;

    BOBBIN_FIELDS(Edit, table, kept, added)
  };

  /// Calls need an open transaction.
  explicit ScriptTables(ClientContext& context) : context_(context) {}

  /// Null if there is no such entry, or it is a view.
  optional_ptr<duckdb::TableCatalogEntry> find(const EntryName& name) const;
  StoredBlocks blocksOf(const EntryName& name) const;
  void set(const EntryName& name, const StoredBlocks& blocks);

  const Lists& lists() const { return lists_; }
  void restore(Lists lists) { lists_ = std::move(lists); }

  void begin() { atBegin_ = lists_; }
  void commit() { atBegin_.reset(); }
  void rollBack() { lists_ = std::exchange(atBegin_, std::nullopt).value(); }
  bool isInTransaction() const { return atBegin_.has_value(); }

  /// Ends a statement: forgets the tables that have been dropped, and says what has changed since the last call.
  vector<Edit> takeEdits();
  void replay(const vector<Edit>& edits);
  /// Those of a rollback too.
  std::vector<BlockId> liveBlocks() const;

 private:
  ClientContext& context_;
  Lists lists_;
  Lists afterLastStatement_;
  std::optional<Lists> atBegin_;
};

}  // namespace bobbin
