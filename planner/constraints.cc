#include "planner/constraints.h"

#include <fmt/format.h>

#include "common/text.h"
#include "duckdb/catalog/catalog_entry/index_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/parser/constraints/list.hpp"
#include "duckdb/parser/expression/columnref_expression.hpp"
#include "duckdb/parser/parsed_expression_iterator.hpp"
#include "planner/sql_text.h"

namespace bobbin {

using duckdb::ConstraintException;
using duckdb::ConstraintType;
using duckdb::ForeignKeyType;
using duckdb::TableCatalogEntry;

namespace {

/// SQL for each part of a key.
using KeyParts = std::vector<string>;

/// Without the table's name, which may have changed since.
string unqualifiedSql(const duckdb::ParsedExpression& original, const TableCatalogEntry& table) {
  const unique_ptr<duckdb::ParsedExpression> expression = original.Copy();
  duckdb::ParsedExpressionIterator::VisitExpressionMutable<duckdb::ColumnRefExpression>(
      *expression, [&](duckdb::ColumnRefExpression& column) {
        vector<string>& names = column.column_names;
        while (names.size() > 1 && !table.ColumnExists(names[0])) names.erase(names.begin());
      });
  return "(" + expression->ToString() + ")";
}

/// The keys that have no NULL in them, as `c0`, `c1` and so on. An index compares text by its bytes.
string keysIn(PlanRunner& runner, const TableCatalogEntry& table, const KeyParts& parts) {
  const string from = EntryName::of(table).sql();
  const Exprs bound = columnsOf(*runner.bind(fmt::format("SELECT {} FROM {}", join(parts, ", "), from)).plan);
  std::vector<string> columns;
  std::vector<string> tests;
  for (size_t index = 0; index < parts.size(); ++index) {
    const bool isText = bound[index]->return_type.id() == LogicalTypeId::VARCHAR;
    columns.push_back(fmt::format("{}({}) AS c{}", isText ? "encode" : "", parts[index], index));
    tests.push_back(parts[index] + " IS NOT NULL");
  }
  return fmt::format("(SELECT {} FROM {} WHERE {})", join(columns, ", "), from, join(tests, " AND "));
}

/// The first key that the query gives, for a message.
std::optional<string> firstKey(PlanRunner& runner, const string& query, const KeyParts& parts) {
  const auto rows = runner.fetch(runner.bind(query + " ORDER BY ALL ASC LIMIT 1"));
  if (rows.empty()) return std::nullopt;
  std::vector<string> shown;
  for (size_t index = 0; index < parts.size(); ++index) {
    const Value& value = rows[0][index];
    const bool isText =
        value.type().id() == LogicalTypeId::BLOB && Value::StringIsValid(duckdb::StringValue::Get(value));
    shown.push_back(duckdb::StringUtil::Replace(parts[index], "\"", "") + ": " +
                    (isText ? duckdb::StringValue::Get(value) : value.ToString()));
  }
  return join(shown, ", ");
}

void requireUnique(PlanRunner& runner, const TableCatalogEntry& table, const KeyParts& parts, bool isPrimary) {
  const string query = fmt::format("FROM {} GROUP BY {} HAVING count(*) > 1", keysIn(runner, table, parts),
                                   join(numberedNames(parts.size()), ", "));
  if (const std::optional<string> key = firstKey(runner, query, parts)) {
    throw ConstraintException("Duplicate key \"%s\" violates %s constraint of table %s.", *key,
                              isPrimary ? "primary key" : "unique", table.name);
  }
}

KeyParts partsOf(const TableCatalogEntry& table, const vector<duckdb::PhysicalIndex>& columns) {
  KeyParts parts;
  for (const duckdb::PhysicalIndex column : columns)
    parts.push_back(quotedName(table.GetColumns().GetColumn(column).Name()));
  return parts;
}

/// A key of `child` that `parent` lacks.
std::optional<string> orphanOf(PlanRunner& runner, const TableCatalogEntry& child, const TableCatalogEntry& parent,
                               const duckdb::ForeignKeyInfo& info) {
  const KeyParts parentParts = partsOf(parent, info.pk_keys);
  return firstKey(runner,
                  fmt::format("FROM {} ANTI JOIN {} USING ({})", keysIn(runner, child, partsOf(child, info.fk_keys)),
                              keysIn(runner, parent, parentParts), join(numberedNames(parentParts.size()), ", ")),
                  parentParts);
}

/// Visits the foreign keys in which the table has that role, with the table at their other end.
void forEachForeignKey(PlanRunner& runner, TableCatalogEntry& table, ForeignKeyType role,
                       const std::function<void(const duckdb::ForeignKeyInfo&, TableCatalogEntry&)>& visit) {
  for (const auto& constraint : table.GetConstraints()) {
    if (constraint->type != ConstraintType::FOREIGN_KEY) continue;
    const duckdb::ForeignKeyInfo& info = constraint->Cast<duckdb::ForeignKeyConstraint>().info;
    if (info.type == ForeignKeyType::FK_TYPE_SELF_REFERENCE_TABLE) visit(info, table);
    if (info.type != role) continue;
    // DuckDB has no foreign keys across schemas.
    EntryName other = EntryName::of(table);
    other.name = info.table;
    auto found = runner.session().tables.find(other);
    if (!found) throw duckdb::CatalogException("Table with name %s, of a foreign key, does not exist!", info.table);
    visit(info, *found);
  }
}

/// Each aggregate is true if some row is at fault, and comes with the message for that.
void requireNoneOf(PlanRunner& runner, const TableCatalogEntry& table,
                   const std::vector<std::pair<string, string>>& faults) {
  if (faults.empty()) return;
  std::vector<string> aggregates;
  for (const auto& [aggregate, message] : faults) aggregates.push_back(aggregate);
  const string query = fmt::format("SELECT {} FROM {}", join(aggregates, ", "), EntryName::of(table).sql());
  for (const vector<Value>& row : runner.fetch(runner.bind(query))) {
    for (size_t index = 0; index < faults.size(); ++index) {
      if (!row[index].IsNull() && row[index].GetValue<bool>()) throw ConstraintException(faults[index].second);
    }
  }
}

}  // namespace

vector<string> notNullColumnsOf(const TableCatalogEntry& table) {
  vector<string> names(table.GetColumns().PhysicalColumnCount());
  for (const auto& constraint : table.GetConstraints()) {
    if (constraint->type != ConstraintType::NOT_NULL) continue;
    const duckdb::ColumnDefinition& column = table.GetColumn(constraint->Cast<duckdb::NotNullConstraint>().index);
    names[column.Physical().index] = table.name + "." + column.Name();
  }
  return names;
}

void checkEachRow(PlanRunner& runner, TableCatalogEntry& table) {
  std::vector<std::pair<string, string>> faults;
  for (const auto& constraint : table.GetConstraints()) {
    if (constraint->type != ConstraintType::CHECK) continue;
    faults.emplace_back(
        fmt::format("bool_or({}::INTEGER = 0)",
                    unqualifiedSql(*constraint->Cast<duckdb::CheckConstraint>().expression, table)),
        fmt::format("CHECK constraint failed on table {} with expression {}", table.name, constraint->ToString()));
  }
  for (const duckdb::ColumnDefinition& column : table.GetColumns().Logical()) {
    // It is never true, but fails where the column's expression does.
    if (column.Generated()) faults.emplace_back(fmt::format("count({}) > count(*)", quotedName(column.Name())), "");
  }
  requireNoneOf(runner, table, faults);
}

void checkNotNull(PlanRunner& runner, TableCatalogEntry& table) {
  const vector<string> names = notNullColumnsOf(table);
  std::vector<std::pair<string, string>> faults;
  for (const duckdb::ColumnDefinition& column : table.GetColumns().Physical()) {
    if (const string& name = names[column.Physical().index]; !name.empty())
      faults.emplace_back(fmt::format("bool_or({} IS NULL)", quotedName(column.Name())),
                          "NOT NULL constraint failed: " + name);
  }
  requireNoneOf(runner, table, faults);
}

void checkUniqueness(PlanRunner& runner, TableCatalogEntry& table) {
  for (const auto& constraint : table.GetConstraints()) {
    if (constraint->type != ConstraintType::UNIQUE) continue;
    const auto& unique = constraint->Cast<duckdb::UniqueConstraint>();
    KeyParts parts;
    for (const duckdb::LogicalIndex column : unique.GetLogicalIndexes(table.GetColumns()))
      parts.push_back(quotedName(table.GetColumn(column).Name()));
    requireUnique(runner, table, parts, unique.IsPrimaryKey());
  }
  std::vector<KeyParts> indexes;
  table.schema.Scan(runner.client(), duckdb::CatalogType::INDEX_ENTRY, [&](duckdb::CatalogEntry& entry) {
    const auto& index = entry.Cast<duckdb::IndexCatalogEntry>();
    if (!index.IsUnique() || !duckdb::StringUtil::CIEquals(index.GetTableName(), table.name)) return;
    indexes.emplace_back();
    for (const auto& part : index.parsed_expressions) indexes.back().push_back(unqualifiedSql(*part, table));
  });
  for (const KeyParts& parts : indexes) requireUnique(runner, table, parts, false);
}

void checkReferencesFrom(PlanRunner& runner, TableCatalogEntry& table) {
  forEachForeignKey(runner, table, ForeignKeyType::FK_TYPE_FOREIGN_KEY_TABLE, [&](const auto& info, auto& parent) {
    if (const std::optional<string> key = orphanOf(runner, table, parent, info)) {
      throw ConstraintException(
          "Violates foreign key constraint because key \"%s\" does not exist in the referenced table", *key);
    }
  });
}

void checkReferencesTo(PlanRunner& runner, TableCatalogEntry& table) {
  forEachForeignKey(runner, table, ForeignKeyType::FK_TYPE_PRIMARY_KEY_TABLE, [&](const auto& info, auto& child) {
    if (const std::optional<string> key = orphanOf(runner, child, table, info)) {
      throw ConstraintException("Violates foreign key constraint because key \"%s\" is still referenced by table %s",
                                *key, child.name);
    }
  });
}

}  // namespace bobbin
