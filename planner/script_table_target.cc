#include "planner/script_table_target.h"

#include <fmt/format.h>

#include "common/text.h"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "engine/task_number.h"
#include "planner/constraints.h"
#include "planner/sql_text.h"

namespace bobbin {

ScriptTableTarget::ScriptTableTarget(PlanRunner& runner, duckdb::TableCatalogEntry& table)
    : runner_(runner), table_(table), name_(EntryName::of(table)) {}

void ScriptTableTarget::prepareScan(duckdb::Binder& binder, Plan& scan, RowIds ids) {
  TableScans& scans = runner_.session().scans;
  const string rows = scans.lend(scans.rowsOf(table_));
  if (ids == RowIds::Unused) return scans.replace(binder, scan, rows, "0::BIGINT");
  // The ids rise with the rows' order. They are stored, so that the statement and `apply` see the same.
  const string id = ids == RowIds::Visible
                        ? TableScans::kDenseRowId
                        : fmt::format("({0}() << 40) + row_number() OVER (PARTITION BY {0}())", kTaskNumber);
  const auto block = runner_.run(runner_.bind(fmt::format("SELECT *, {} FROM {}", id, rows)));
  numbered_ = scans.lend({{block}, block->types});
  scans.replace(binder, scan, numbered_, fmt::format("c{}", block->types.size() - 1));
}

shared_ptr<StoredBlock> ScriptTableTarget::store(Bound rows) {
  Destination destination{.notNull = notNullColumnsOf(table_)};
  destination.notNull.resize(columnsOf(*rows.plan).size());
  return runner_.run(std::move(rows), std::move(destination));
}

shared_ptr<StoredBlock> ScriptTableTarget::storeQuery(const string& sql) {
  Bound rows = runner_.bind(sql);
  rows.project(columnsOf(*rows.plan), table_.GetTypes());
  return runner_.run(std::move(rows));
}

shared_ptr<StoredBlock> ScriptTableTarget::mergeWithOldRows(const std::vector<RowChange>& changes) {
  constexpr int64_t kPastEveryId = int64_t{1} << 62;
  const size_t width = table_.GetTypes().size();
  std::vector<string> gone;
  std::vector<string> updated;
  for (const auto& [kind, block] : changes) {
    const string rows = runner_.session().scans.lend({{block}, block->types});
    gone.push_back(fmt::format("SELECT c{} FROM {}", width, rows));
    if (kind == RowChange::Kind::Delete) continue;
    updated.push_back(fmt::format("SELECT *, c{} + {} AS place FROM {}", width,
                                  kind == RowChange::Kind::Move ? kPastEveryId : 0, rows));
  }
  string rows = fmt::format("SELECT *, c{0} AS place FROM {1} ANTI JOIN ({2}) USING (c{0})", width, numbered_,
                            join(gone, " UNION ALL "));
  if (!updated.empty())
    rows += fmt::format(" UNION ALL SELECT DISTINCT ON (c{}) * FROM ({})", width, join(updated, " UNION ALL "));
  return storeQuery(fmt::format("SELECT {} FROM ({}) ORDER BY place ASC", join(numberedNames(width), ", "), rows));
}

void ScriptTableTarget::apply(const std::vector<RowChange>& changes) {
  std::vector<RowChange> ofOldRows;
  StoredBlocks inserted;
  for (const RowChange& change : changes) {
    if (change.rows->output.value().rows == 0 && !runner_.cluster().isDryRun()) continue;
    if (change.kind == RowChange::Kind::Insert) {
      inserted.push_back(change.rows);
    } else {
      ofOldRows.push_back(change);
    }
  }
  StoredBlocks blocks = runner_.session().tables.blocksOf(name_);
  StoredBlocks written = inserted;
  if (!ofOldRows.empty()) blocks = {mergeWithOldRows(ofOldRows)};
  const auto updates = [](const RowChange& change) { return change.kind != RowChange::Kind::Delete; };
  if (std::ranges::any_of(ofOldRows, updates)) written.push_back(blocks[0]);
  std::ranges::copy(inserted, std::back_inserter(blocks));
  joinSmallBlocks(blocks);
  swapIn(blocks, written, !ofOldRows.empty());
}

void ScriptTableTarget::rewrite(Bound rows, RowChange::Kind kind) {
  const StoredBlocks blocks{store(std::move(rows))};
  swapIn(blocks, kind == RowChange::Kind::Delete ? StoredBlocks() : blocks, true);
}

void ScriptTableTarget::joinSmallBlocks(StoredBlocks& blocks) {
  constexpr ptrdiff_t kMostSmallBlocks = 16;
  auto first = blocks.end();
  for (uint64_t bytes = 0; first != blocks.begin(); --first) {
    bytes += (*std::prev(first))->bytes();
    if (bytes > CutContext::kSmallBytes) break;
  }
  if (blocks.end() - first <= kMostSmallBlocks) return;
  *first = storeQuery("FROM " + runner_.session().scans.lend({StoredBlocks(first, blocks.end()), table_.GetTypes()}));
  blocks.erase(std::next(first), blocks.end());
}

void ScriptTableTarget::swapIn(const StoredBlocks& blocks, const StoredBlocks& written, bool removesValues) {
  ScriptTables& tables = runner_.session().tables;
  // A violation ends the planner, so the table can stand for whichever rows are to be checked.
  tables.set(name_, written);
  if (!written.empty()) checkEachRow(runner_, table_);
  tables.set(name_, blocks);
  if (!written.empty()) {
    checkUniqueness(runner_, table_);
    checkReferencesFrom(runner_, table_);
  }
  if (removesValues) checkReferencesTo(runner_, table_);
}

}  // namespace bobbin
