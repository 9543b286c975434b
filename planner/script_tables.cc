#include "planner/script_tables.h"

#include <set>

#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "planner/sql_text.h"

namespace bobbin {
namespace {

string keyOf(const EntryName& name) { return duckdb::StringUtil::Lower(name.sql()); }

}  // namespace

EntryName EntryName::of(const duckdb::StandardEntry& entry) {
  return {entry.ParentCatalog().GetName(), entry.schema.name, entry.name};
}

string EntryName::sql() const { return quotedName(catalog) + "." + quotedName(schema) + "." + quotedName(name); }

optional_ptr<duckdb::TableCatalogEntry> ScriptTables::find(const EntryName& name) const {
  auto entry =
      duckdb::Catalog::GetEntry(context_, name.catalog, name.schema, {duckdb::CatalogType::TABLE_ENTRY, name.name},
                                duckdb::OnEntryNotFound::RETURN_NULL);
  if (!entry || entry->type != duckdb::CatalogType::TABLE_ENTRY) return nullptr;
  return &entry->Cast<duckdb::TableCatalogEntry>();
}

StoredBlocks ScriptTables::blocksOf(const EntryName& name) const {
  const auto found = lists_.find(keyOf(name));
  return found == lists_.end() ? StoredBlocks() : found->second.blocks;
}

void ScriptTables::set(const EntryName& name, const StoredBlocks& blocks) {
  List& list = lists_[keyOf(name)] = {name};
  // What is left is what a restored session has too, so that it plans the same blocks.
  for (const auto& block : blocks) {
    const bool isPlain = block->types.empty() && block->order == Order::AsRead;
    const BlockOutput& output = block->output.value();
    list.blocks.push_back(isPlain ? block
                                  : make_shared_ptr<StoredBlock>(StoredBlock{
                                        block->id,
                                        {},
                                        Order::AsRead,
                                        BlockOutput{block->id, output.rows, output.partitionBytes, output.taskBytes}}));
  }
}

vector<ScriptTables::Edit> ScriptTables::takeEdits() {
  std::erase_if(lists_, [&](const auto& entry) { return !find(entry.second.table); });
  vector<Edit> edits;
  for (const auto& [key, list] : lists_) {
    const StoredBlocks& before = afterLastStatement_[key].blocks;
    const auto [added, removed] = std::ranges::mismatch(list.blocks, before);
    if (added == list.blocks.end() && removed == before.end()) continue;
    edits.push_back({list.table, static_cast<idx_t>(added - list.blocks.begin())});
    for (const auto& block : std::ranges::subrange(added, list.blocks.end())) {
      const BlockOutput& output = block->output.value();
      edits.back().added.push_back({block->id,
                                    output.rows,
                                    {output.taskBytes.begin(), output.taskBytes.end()},
                                    {output.partitionBytes.begin(), output.partitionBytes.end()}});
    }
  }
  afterLastStatement_ = lists_;
  return edits;
}

void ScriptTables::replay(const vector<Edit>& edits) {
  for (const Edit& edit : edits) {
    StoredBlocks blocks = blocksOf(edit.table);
    blocks.resize(edit.kept);
    for (const Piece& piece : edit.added) {
      blocks.push_back(make_shared_ptr<StoredBlock>(StoredBlock{
          piece.block, {}, Order::None, BlockOutput{piece.block, piece.rows, piece.partitionBytes, piece.taskBytes}}));
    }
    set(edit.table, blocks);
  }
  takeEdits();
}

std::vector<BlockId> ScriptTables::liveBlocks() const {
  std::set<BlockId> live;
  const auto add = [&](const Lists& lists) {
    for (const auto& [key, list] : lists) {
      for (const auto& block : list.blocks) live.insert(block->id);
    }
  };
  add(lists_);
  if (atBegin_) add(*atBegin_);
  return {live.begin(), live.end()};
}

}  // namespace bobbin
