#include "planner/alter_table.h"

#include <fmt/format.h>

#include "common/text.h"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/parser/parsed_data/alter_table_info.hpp"
#include "duckdb/planner/binder.hpp"
#include "planner/constraints.h"
#include "planner/sql_text.h"

namespace bobbin {

using duckdb::AlterTableType;

namespace {

optional_ptr<duckdb::TableCatalogEntry> findAsWritten(PlanRunner& runner, EntryName name) {
  duckdb::Binder::BindSchemaOrCatalog(runner.client(), name.catalog, name.schema);
  return runner.session().tables.find(name);
}

/// SQL for the struct `value`, of that type, with the new field at the end of `path`.
string withField(const string& value, const LogicalType& type, std::span<const string> path,
                 const duckdb::ColumnDefinition& field) {
  if (type.id() != LogicalTypeId::STRUCT) {
    throw Error(
        ErrorKind::User,
        "Bobbin cannot add a field with a DEFAULT inside a list or a map. Use ALTER COLUMN ... TYPE ... USING.");
  }
  std::vector<string> fields;
  for (const auto& [name, childType] : duckdb::StructType::GetChildTypes(type)) {
    string child = fmt::format("struct_extract({}, {})", value, quotedText(name));
    if (!path.empty() && duckdb::StringUtil::CIEquals(name, path[0])) {
      child = withField(child, childType, path.subspan(1), field);
    } else if (path.empty() && duckdb::StringUtil::CIEquals(name, field.Name())) {
      child = field.DefaultValue().ToString();
    }
    fields.push_back(quotedName(name) + " := " + child);
  }
  return fmt::format("CASE WHEN {} IS NOT NULL THEN struct_pack({}) END", value, join(fields, ", "));
}

/// SQL for a column of the altered table, over the old one. It is then cast, which adds and drops fields by name.
string valueOf(const duckdb::ColumnDefinition& column, const duckdb::AlterTableInfo& info) {
  const auto isIt = [&](const string& name) { return duckdb::StringUtil::CIEquals(name, column.Name()); };
  string old = quotedName(column.Name());
  switch (info.alter_table_type) {
    case AlterTableType::ADD_COLUMN:
      if (!isIt(info.Cast<duckdb::AddColumnInfo>().new_column.Name())) return old;
      return column.HasDefaultValue() ? column.DefaultValue().ToString() : "NULL";
    case AlterTableType::ALTER_COLUMN_TYPE: {
      const auto& change = info.Cast<duckdb::ChangeColumnTypeInfo>();
      return isIt(change.column_name) ? change.expression->ToString() : old;
    }
    case AlterTableType::ADD_FIELD: {
      const auto& add = info.Cast<duckdb::AddFieldInfo>();
      if (!isIt(add.column_path[0]) || !add.new_field.HasDefaultValue()) return old;
      return withField(old, column.Type(), std::span(add.column_path).subspan(1), add.new_field);
    }
    default:
      return old;
  }
}

void rewriteRows(PlanRunner& runner, duckdb::TableCatalogEntry& table, const duckdb::AlterTableInfo& info,
                 StoredRows old) {
  std::vector<string> values;
  for (const duckdb::ColumnDefinition& column : table.GetColumns().Physical()) values.push_back(valueOf(column, info));
  Bound rows = runner.bind(fmt::format("SELECT {} FROM {} AS {}", join(values, ", "),
                                       runner.session().scans.lend(std::move(old)), quotedName(table.name)));
  rows.project(columnsOf(*rows.plan), table.GetTypes());
  runner.session().tables.set(EntryName::of(table),
                              {runner.run(std::move(rows), {.notNull = notNullColumnsOf(table)})});
}

}  // namespace

void alterTable(PlanRunner& runner, const duckdb::AlterInfo& info, const std::function<void()>& changeCatalog) {
  auto before = info.type == duckdb::AlterType::ALTER_TABLE
                    ? findAsWritten(runner, {info.catalog, info.schema, info.name})
                    : nullptr;
  if (!before) return changeCatalog();
  ScriptTables& tables = runner.session().tables;
  EntryName name = EntryName::of(*before);
  StoredRows old = runner.session().scans.rowsOf(*before);
  for (const duckdb::ColumnDefinition& column : before->GetColumns().Physical()) old.names.push_back(column.Name());
  changeCatalog();

  const auto& alter = info.Cast<duckdb::AlterTableInfo>();
  if (alter.alter_table_type == AlterTableType::RENAME_TABLE) {
    name.name = info.Cast<duckdb::RenameTableInfo>().new_table_name;
    return tables.set(name, old.blocks);
  }
  if (old.blocks.empty()) return;
  duckdb::TableCatalogEntry& table = *tables.find(name);
  switch (alter.alter_table_type) {
    case AlterTableType::ADD_COLUMN:
    case AlterTableType::REMOVE_COLUMN:
    case AlterTableType::ADD_FIELD:
    case AlterTableType::REMOVE_FIELD:
      // IF EXISTS and IF NOT EXISTS may have left it as it was.
      if (table.GetTypes() != old.types) rewriteRows(runner, table, alter, std::move(old));
      break;
    case AlterTableType::ALTER_COLUMN_TYPE:
      rewriteRows(runner, table, alter, std::move(old));
      break;
    case AlterTableType::ADD_CONSTRAINT:
      checkUniqueness(runner, table);
      [[fallthrough]];
    case AlterTableType::SET_NOT_NULL:
      checkNotNull(runner, table);
      break;
    default:
      break;
  }
}

void createIndex(PlanRunner& runner, const duckdb::CreateIndexInfo& info, const std::function<void()>& changeCatalog) {
  changeCatalog();
  if (info.constraint_type == duckdb::IndexConstraintType::NONE) return;
  checkUniqueness(runner, *findAsWritten(runner, {info.catalog, info.schema, info.table}));
}

}  // namespace bobbin
