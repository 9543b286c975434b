#include "planner/script_tables.h"

#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "planner/cut/leaves.h"

namespace bobbin {

std::optional<idx_t> ScriptTables::identify(const TableName& name) const {
  const auto entry =
      duckdb::Catalog::GetEntry(context_, name.catalog, name.schema, {duckdb::CatalogType::TABLE_ENTRY, name.name},
                                duckdb::OnEntryNotFound::RETURN_NULL);
  return entry ? std::optional(entry->oid) : std::nullopt;
}

void ScriptTables::append(const TableName& name, shared_ptr<StoredBlock> block) {
  Table& table = tables_[identify(name).value()];
  table.name = name;
  table.blocks.push_back(std::move(block));
}

void ScriptTables::redirectScans(Plan& plan) const {
  forEachOperator(plan, [&](Plan& op) {
    if (op->type != Op::LOGICAL_GET || op->Cast<LogicalGet>().function.name != "seq_scan") return;
    auto& get = op->Cast<LogicalGet>();
    const auto table = tables_.find(get.GetTable()->oid);
    redirectTableScan(get, table == tables_.end() ? StoredBlocks() : table->second.blocks);
  });
}

std::vector<BlockId> ScriptTables::liveBlocks() {
  std::erase_if(tables_, [&](const auto& entry) { return identify(entry.second.name) != entry.first; });
  std::vector<BlockId> blocks;
  for (const auto& [id, table] : tables_) {
    for (const auto& block : table.blocks) blocks.push_back(block->id);
  }
  return blocks;
}

}  // namespace bobbin
