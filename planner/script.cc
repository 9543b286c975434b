#include "planner/script.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/text.h"
#include "duckdb/common/enum_util.hpp"
#include "duckdb/parser/expression/star_expression.hpp"
#include "duckdb/parser/keyword_helper.hpp"
#include "duckdb/parser/parsed_data/create_table_info.hpp"
#include "duckdb/parser/parser.hpp"
#include "duckdb/parser/query_node/select_node.hpp"
#include "duckdb/parser/statement/call_statement.hpp"
#include "duckdb/parser/statement/create_statement.hpp"
#include "duckdb/parser/statement/insert_statement.hpp"
#include "duckdb/parser/statement/multi_statement.hpp"
#include "duckdb/parser/statement/select_statement.hpp"
#include "duckdb/parser/statement/set_statement.hpp"
#include "duckdb/parser/tableref/table_function_ref.hpp"
#include "planner/query_settings.h"

namespace bobbin {

using duckdb::CatalogType;
using duckdb::SQLStatement;
using duckdb::StatementType;
using duckdb::StringUtil;

namespace {

bool isNameCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

bool isSettable(const string& setting) {
  return changesMeaning(setting) || StringUtil::CIEquals(setting, "enable_progress_bar");
}

string unsupportedInCreate(const duckdb::CreateInfo& info) {
  switch (info.type) {
    case CatalogType::VIEW_ENTRY:
    case CatalogType::MACRO_ENTRY:
    case CatalogType::TABLE_MACRO_ENTRY:
    case CatalogType::TYPE_ENTRY:
    case CatalogType::SCHEMA_ENTRY:
      return "";
    case CatalogType::TABLE_ENTRY:
      break;
    default:
      return "CREATE " + StringUtil::Replace(duckdb::EnumUtil::ToString(info.type), "_ENTRY", "");
  }
  const auto& table = info.Cast<duckdb::CreateTableInfo>();
  for (const auto& constraint : table.constraints) {
    if (constraint->type != duckdb::ConstraintType::NOT_NULL)
      return "CREATE TABLE with a PRIMARY KEY, UNIQUE, CHECK or FOREIGN KEY constraint";
  }
  return table.columns.LogicalColumnCount() == table.columns.PhysicalColumnCount()
             ? ""
             : "CREATE TABLE with a generated column";
}

/// What about the statement Bobbin does not run; empty if nothing.
string unsupportedIn(const SQLStatement& statement) {
  switch (statement.type) {
    case StatementType::SELECT_STATEMENT:
    case StatementType::COPY_STATEMENT:
    case StatementType::DROP_STATEMENT:
      return "";
    case StatementType::CREATE_STATEMENT:
      return unsupportedInCreate(*statement.Cast<duckdb::CreateStatement>().info);
    case StatementType::INSERT_STATEMENT: {
      const auto& insert = statement.Cast<duckdb::InsertStatement>();
      return insert.on_conflict_info         ? "INSERT with ON CONFLICT"
             : insert.returning_list.empty() ? ""
                                             : "INSERT with RETURNING";
    }
    case StatementType::SET_STATEMENT: {
      const auto& set = statement.Cast<duckdb::SetStatement>();
      return set.scope == duckdb::SetScope::VARIABLE || isSettable(set.name)
                 ? ""
                 : fmt::format("SET {} (the configuration is locked)", set.name);
    }
    case StatementType::LOAD_STATEMENT:
      return "INSTALL or LOAD of an extension";
    case StatementType::TRANSACTION_STATEMENT:
      return "a TRANSACTION statement (BEGIN, COMMIT or ROLLBACK)";
    case StatementType::EXPLAIN_STATEMENT:
      return "EXPLAIN (use `bobbin explain`)";
    default:
      return StringUtil::Replace(duckdb::StatementTypeToString(statement.type), "_", " ");
  }
}

unique_ptr<SQLStatement> selectFrom(duckdb::CallStatement& call) {
  auto function = make_uniq<duckdb::TableFunctionRef>();
  function->function = std::move(call.function);
  auto node = make_uniq<duckdb::SelectNode>();
  node->select_list.push_back(make_uniq<duckdb::StarExpression>());
  node->from_table = std::move(function);
  auto select = make_uniq<duckdb::SelectStatement>();
  select->node = std::move(node);
  return select;
}

string shortened(std::string_view text) {
  constexpr size_t kLongest = 2000;
  text = trim(text);
  size_t end = std::min(text.size(), kLongest);
  while (end < text.size() && (text[end] & 0xC0) == 0x80) --end;
  return string(text.substr(0, end)) + (end < text.size() ? " …" : "");
}

}  // namespace

string bindParameters(const string& sql, const StringMap& parameters) {
  if (sql.find('$') == string::npos) return sql;
  string bound;
  size_t copied = 0;
  bool followsString = false;
  for (const duckdb::SimplifiedToken& token : duckdb::Parser::Tokenize(sql)) {
    if (token.start < copied) continue;
    const bool isString = token.type == duckdb::SimplifiedTokenType::SIMPLIFIED_TOKEN_STRING_CONSTANT;
    const bool wouldContinueString = std::exchange(followsString, isString);
    if (isString || sql[token.start] != '$') continue;
    const auto first = sql.begin() + static_cast<ptrdiff_t>(token.start) + 1;
    const string name(first, std::find_if_not(first, sql.end(), isNameCharacter));
    if (name.empty()) continue;
    const auto given =
        std::ranges::find_if(parameters, [&](const auto& entry) { return StringUtil::CIEquals(entry.first, name); });
    if (given == parameters.end())
      throw Error(ErrorKind::User,
                  fmt::format("the script uses ${0}, which has no value; pass --param {0}=VALUE", name));
    // Joined to an E'...' before it, the value's backslashes would become escapes.
    bound += sql.substr(copied, token.start - copied) + (wouldContinueString ? "/**/" : "") +
             duckdb::KeywordHelper::WriteQuoted(given->second, '\'');
    copied = token.start + 1 + name.size();
  }
  return bound + sql.substr(copied);
}

std::vector<Statement> parseScript(const string& sql) {
  duckdb::Parser parser;
  parser.ParseQuery(sql);
  if (parser.statements.empty()) throw Error(ErrorKind::User, "the script has no statement");
  std::vector<Statement> script;
  for (unique_ptr<SQLStatement>& parsed : parser.statements) {
    Statement& statement = script.emplace_back(shortened(parsed->query));
    if (parsed->type == StatementType::MULTI_STATEMENT) {
      statement.steps = std::move(parsed->Cast<duckdb::MultiStatement>().statements);
    } else {
      statement.steps.push_back(parsed->type == StatementType::CALL_STATEMENT
                                    ? selectFrom(parsed->Cast<duckdb::CallStatement>())
                                    : std::move(parsed));
    }
    for (const auto& step : statement.steps) {
      // Positions count from the start of the script, which is where `failureOf` looks for them.
      step->query.clear();
      if (const string what = unsupportedIn(*step); !what.empty()) {
        throw Error(ErrorKind::User, fmt::format("Bobbin does not support {}, so nothing was run. Statement {}: {}",
                                                 what, script.size(), statement.text));
      }
    }
  }
  return script;
}

}  // namespace bobbin
