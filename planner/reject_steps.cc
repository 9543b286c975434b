#include "planner/reject_steps.h"

#include <fmt/format.h>

#include "common/text.h"
#include "duckdb/parser/expression/list.hpp"
#include "duckdb/parser/parsed_data/create_table_info.hpp"
#include "duckdb/parser/parsed_expression_iterator.hpp"
#include "duckdb/parser/statement/list.hpp"
#include "duckdb/parser/tableref/table_function_ref.hpp"
#include "engine/csv_rejects.h"
#include "planner/sql_text.h"

namespace bobbin {
namespace {

using duckdb::FunctionExpression;
using duckdb::ParsedExpression;
using duckdb::ParsedExpressionIterator;

duckdb::QueryNode* queryIn(duckdb::SQLStatement& statement) {
  const auto nodeOf = [](const auto& select) { return select ? select->node.get() : nullptr; };
  switch (statement.type) {
    case duckdb::StatementType::SELECT_STATEMENT:
      return statement.Cast<duckdb::SelectStatement>().node.get();
    case duckdb::StatementType::INSERT_STATEMENT:
      return nodeOf(statement.Cast<duckdb::InsertStatement>().select_statement);
    case duckdb::StatementType::COPY_STATEMENT:
      return statement.Cast<duckdb::CopyStatement>().info->select_statement.get();
    case duckdb::StatementType::CREATE_STATEMENT: {
      duckdb::CreateInfo& info = *statement.Cast<duckdb::CreateStatement>().info;
      return info.type == duckdb::CatalogType::TABLE_ENTRY ? nodeOf(info.Cast<duckdb::CreateTableInfo>().query)
                                                           : nullptr;
    }
    default:
      return nullptr;
  }
}

void findCsvCalls(duckdb::QueryNode& query, std::vector<FunctionExpression*>& calls);

void findCsvCalls(ParsedExpression& expression, std::vector<FunctionExpression*>& calls) {
  if (expression.expression_class == duckdb::ExpressionClass::SUBQUERY)
    findCsvCalls(*expression.Cast<duckdb::SubqueryExpression>().subquery->node, calls);
  ParsedExpressionIterator::EnumerateChildren(expression, [&](ParsedExpression& child) { findCsvCalls(child, calls); });
}

void findCsvCalls(duckdb::QueryNode& query, std::vector<FunctionExpression*>& calls) {
  ParsedExpressionIterator::EnumerateQueryNodeChildren(
      query, [&](unique_ptr<ParsedExpression>& expression) { findCsvCalls(*expression, calls); },
      [&](duckdb::TableRef& table) {
        if (table.type != duckdb::TableReferenceType::TABLE_FUNCTION) return;
        auto* call = dynamic_cast<FunctionExpression*>(table.Cast<duckdb::TableFunctionRef>().function.get());
        if (call && call->function_name.starts_with("read_csv") && !call->children.empty()) calls.push_back(call);
      });
}

/// The name and the value of an argument written `name = value` or `name := value`.
std::pair<string, const ParsedExpression*> optionOf(const ParsedExpression& argument) {
  const auto* equality = dynamic_cast<const duckdb::ComparisonExpression*>(&argument);
  if (!equality) return {toLower(argument.alias), &argument};
  return {toLower(equality->left->GetName()), equality->right.get()};
}

string textOf(const ParsedExpression& value) {
  if (const auto* cast = dynamic_cast<const duckdb::CastExpression*>(&value)) return textOf(*cast->child);
  const auto* constant = dynamic_cast<const duckdb::ConstantExpression*>(&value);
  return constant ? constant->value.ToString() : value.GetName();
}

void addRejectSteps(FunctionExpression& call, uint64_t scanId, Steps& steps) {
  StringMap tables{{"rejects_table", "reject_errors"}, {"rejects_scan", "reject_scans"}};
  std::vector<string> options{"store_rejects := true"};
  vector<unique_ptr<ParsedExpression>> kept;
  bool storesRejects = false;
  for (const unique_ptr<ParsedExpression>& argument : call.children) {
    const auto [name, value] = optionOf(*argument);
    if (name == "store_rejects") {
      storesRejects |= Value(textOf(*value)).DefaultCastAs(LogicalType::BOOLEAN).GetValue<bool>();
    } else if (tables.contains(name)) {
      storesRejects = true;
      tables[name] = textOf(*value);
    } else if (!name.empty()) {
      options.push_back(quotedName(name) + " := " + value->ToString());
    }
    if (name != "store_rejects" && name != "ignore_errors" && !name.starts_with("rejects_"))
      kept.push_back(argument->Copy());
  }
  if (!storesRejects) return;
  const auto add = [&](const string& sql) { steps.push_back(parseOwnSql(sql)); };
  add(fmt::format("CREATE TEMP TABLE {0} AS FROM {0}({1}, struct_pack({2}))", kCsvRejects, call.children[0]->ToString(),
                  join(options, ", ")));
  for (const auto& [table, part, columns] : {std::tuple(tables["rejects_table"], "error", kRejectErrorColumns),
                                             std::tuple(tables["rejects_scan"], "scan", kRejectScanColumns)}) {
    add(fmt::format("CREATE TEMP TABLE IF NOT EXISTS {} ({})", quotedName(table), columns));
    add(
        fmt::format("INSERT INTO temp.{0} SELECT * REPLACE ({1} AS scan_id) FROM (SELECT \"{2}\".* FROM {3} WHERE "
                    "\"{2}\" IS NOT NULL)",
                    quotedName(table), scanId, part, kCsvRejects));
  }
  add(fmt::format("DROP TABLE temp.{}", kCsvRejects));
  kept.push_back(make_uniq<duckdb::ConstantExpression>(Value::BOOLEAN(true)));
  kept.back()->alias = "ignore_errors";
  call.children = std::move(kept);
}

}  // namespace

Steps takeRejectSteps(duckdb::SQLStatement& statement, uint64_t scanId) {
  std::vector<FunctionExpression*> calls;
  if (duckdb::QueryNode* query = queryIn(statement)) findCsvCalls(*query, calls);
  Steps steps;
  for (FunctionExpression* call : calls) addRejectSteps(*call, scanId++, steps);
  return steps;
}

}  // namespace bobbin
