#include "planner/table_scans.h"

#include <fmt/format.h>

#include "common/text.h"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "engine/expressions.h"
#include "planner/script.h"
#include "planner/sql_text.h"

namespace bobbin {

struct LentRows : duckdb::TableFunctionInfo {
  std::vector<StoredRows> all;

  const StoredRows& at(const Value& index) const {
    if (index.IsNull() || index.GetValue<uint64_t>() >= all.size())
      throw duckdb::BinderException("that table function is for Bobbin's own use");
    return all[index.GetValue<uint64_t>()];
  }
};

namespace {

constexpr const char* kLentRows = "bobbin_rows";

unique_ptr<duckdb::FunctionData> bindLentRows(ClientContext&, duckdb::TableFunctionBindInput& input,
                                              vector<LogicalType>& types, vector<string>& names) {
  const StoredRows& rows = input.info->Cast<LentRows>().at(input.inputs[0]);
  types = rows.types;
  names = rows.names.empty() ? numberedNames(types.size()) : rows.names;
  return make_uniq<duckdb::TableFunctionData>();
}

/// Whether the scan's column ids are not simply those of the stored columns.
bool needsProjection(const LogicalGet& get) {
  return get.GetTable()->HasGeneratedColumns() ||
         std::ranges::any_of(get.GetColumnIds(), &duckdb::ColumnIndex::IsRowIdColumn);
}

}  // namespace

TableScans::TableScans(ClientContext& context, const ScriptTables& tables)
    : context_(context), tables_(tables), lent_(make_shared_ptr<LentRows>()) {
  duckdb::TableFunction function(kLentRows, {LogicalType::BIGINT}, nullptr, bindLentRows);
  function.projection_pushdown = true;
  function.function_info = lent_;
  duckdb::ExtensionLoader(*context.db, "bobbin").RegisterFunction(function);
}

string TableScans::lend(StoredRows rows) {
  lent_->all.push_back(std::move(rows));
  return fmt::format("system.main.{}({})", kLentRows, lent_->all.size() - 1);
}

void TableScans::forgetLent() { lent_->all.clear(); }

StoredRows TableScans::rowsOf(const duckdb::TableCatalogEntry& table) const {
  return {tables_.blocksOf(EntryName::of(table)), table.GetTypes()};
}

Plan TableScans::bindPart(duckdb::Binder& binder, const string& sql) {
  const unique_ptr<duckdb::SQLStatement> query = parseOwnSql(sql);
  // As a view's, it sees none of the statement's CTEs.
  return duckdb::Binder::CreateBinder(context_, &binder, duckdb::BinderType::VIEW_BINDER)->Bind(*query).plan;
}

void TableScans::replace(duckdb::Binder& binder, Plan& scan, const string& source, const string& rowId) {
  const auto& get = scan->Cast<LogicalGet>();
  std::vector<string> columns;
  for (const duckdb::ColumnIndex& column : get.GetColumnIds()) {
    columns.push_back(column.IsRowIdColumn()
                          ? rowId
                          : fmt::format("c{}", get.GetTable()->GetColumn(column.ToLogical()).Physical().index));
  }
  Plan rows = bindPart(binder, fmt::format("SELECT {} FROM {}", columns.empty() ? "1" : join(columns, ", "), source));
  rows->Cast<duckdb::LogicalProjection>().table_index = get.table_index;
  scan = std::move(rows);
}

void TableScans::redirect(duckdb::Binder& binder, Plan& plan, const Measure& measure) {
  std::set<idx_t> referenced;
  forEachOperator(plan, [&](Plan& op) {
    anyExpression(*op, [&](const Expression& expression) {
      if (expression.type == ExpressionType::BOUND_COLUMN_REF)
        referenced.insert(expression.Cast<duckdb::BoundColumnRefExpression>().binding.table_index);
      return false;
    });
  });
  forEachOperator(plan, [&](Plan& op) {
    if (op->type != Op::LOGICAL_GET) return;
    auto& get = op->Cast<LogicalGet>();
    const bool isTable = get.function.name == "seq_scan";
    if (!isTable && get.function.name != kLentRows) return;
    const StoredRows rows = isTable ? rowsOf(*get.GetTable()) : lent_->at(get.parameters[0]);
    // DuckDB gives a rowid to a scan that needs no column, as under count(*), and ours would take one task.
    if (isTable && !referenced.contains(get.table_index)) get.ClearColumnIds();
    if (isTable && needsProjection(get)) return replace(binder, op, lend(rows), kDenseRowId);
    redirectTableScan(get, rows.blocks, measure ? measure(rows) : ColumnStatistics());
  });
}

}  // namespace bobbin
