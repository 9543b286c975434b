#include "planner/script.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/text.h"
#include "duckdb/parser/expression/constant_expression.hpp"
#include "duckdb/parser/expression/star_expression.hpp"
#include "duckdb/parser/parser.hpp"
#include "duckdb/parser/query_node/select_node.hpp"
#include "duckdb/parser/statement/call_statement.hpp"
#include "duckdb/parser/statement/create_statement.hpp"
#include "duckdb/parser/statement/multi_statement.hpp"
#include "duckdb/parser/statement/select_statement.hpp"
#include "duckdb/parser/statement/set_statement.hpp"
#include "duckdb/parser/tableref/table_function_ref.hpp"
#include "planner/lake/procedures.h"
#include "planner/reject_steps.h"
#include "planner/statement_kinds.h"

namespace bobbin {

using duckdb::SQLStatement;
using duckdb::StatementType;
using duckdb::StringUtil;

namespace {

bool endsStatement(const string& sql, const duckdb::SimplifiedToken& token) {
  return token.type == duckdb::SimplifiedTokenType::SIMPLIFIED_TOKEN_OPERATOR && sql[token.start] == ';';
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

Steps stepsOf(const string& sql, const duckdb::ParserOptions& options) {
  duckdb::Parser parser(options);
  parser.ParseQuery(sql);
  Steps steps = std::move(parser.statements);
  if (!steps.empty() && steps[0]->type == StatementType::MULTI_STATEMENT)
    steps = Steps(std::move(steps[0]->Cast<duckdb::MultiStatement>().statements));
  for (unique_ptr<SQLStatement>& step : steps) {
    if (step->type == StatementType::CREATE_STATEMENT)
      StringUtil::LTrim(step->Cast<duckdb::CreateStatement>().info->sql);
    if (step->type == StatementType::CALL_STATEMENT && !hasNoEffect(*step) && !lake::callsProcedure(*step))
      step = selectFrom(step->Cast<duckdb::CallStatement>());
    // Else DuckDB would look for an error's position in it, before `failureOf` can in the script.
    step->query.clear();
  }
  return steps;
}

/// The blanks make positions count from the start of the script.
string inItsPlace(const string& script, const Script::Statement& statement) {
  return string(statement.begin, ' ') + script.substr(statement.begin, statement.end - statement.begin);
}

/// The one setting that decides whether a statement can be parsed at all.
void followDepthLimit(const SQLStatement& step, duckdb::ParserOptions& options) {
  if (step.type != StatementType::SET_STATEMENT) return;
  const auto& set = step.Cast<duckdb::SetStatement>();
  if (set.set_type != duckdb::SetType::SET || !StringUtil::CIEquals(set.name, "max_expression_depth")) return;
  const duckdb::ParsedExpression& depth = *step.Cast<duckdb::SetVariableStatement>().value;
  if (depth.type != ExpressionType::VALUE_CONSTANT || set.scope == duckdb::SetScope::VARIABLE) return;
  options.max_expression_depth = depth.Cast<duckdb::ConstantExpression>().value.GetValue<uint64_t>();
}

}  // namespace

Script::Script(string sql) : text_(std::move(sql)) {
  // The lexer would take them for letters.
  for (string plain; duckdb::Parser::StripUnicodeSpaces(text_, plain);) text_ = std::exchange(plain, "");
}

void Script::check(ClientContext& context) {
  std::vector<size_t> ends;
  for (const duckdb::SimplifiedToken& token : duckdb::Parser::Tokenize(text_)) {
    if (endsStatement(text_, token)) ends.push_back(token.start);
  }
  ends.push_back(text_.size());
  duckdb::ParserOptions options = context.GetParserOptions();
  RowGivers rowGivers(context);
  size_t begin = 0;
  for (const size_t end : ends) {
    Statement statement{std::exchange(begin, end + 1), end};
    const string sql = text_.substr(statement.begin, end - statement.begin);
    Steps steps;
    try {
      steps = stepsOf(sql, options);
    } catch (const std::exception&) {
      // Only a statement that is at fault pays for a position in the whole script.
      stepsOf(inItsPlace(text_, statement), options);
      throw;
    }
    if (steps.empty()) continue;
    statement.text = shortened(sql);
    for (const auto& step : steps) {
      if (const std::optional<Unsupported> refusal = unsupportedIn(context, *step)) {
        throw Error(ErrorKind::User,
                    fmt::format("Bobbin does not support {}, so nothing was run. {} Statement {}: {}", refusal->what,
                                refusal->instead, statements_.size() + 1, statement.text));
      }
      followDepthLimit(*step, options);
      statement.givesRows = rowGivers.next(*step);
    }
    statements_.push_back(std::move(statement));
  }
  if (statements_.empty()) throw Error(ErrorKind::User, "the script has no statement");
}

Steps Script::parse(ClientContext& context, size_t index) const {
  const Statement& statement = statements_.at(index);
  Steps own = stepsOf(inItsPlace(text_, statement), context.GetParserOptions());
  const bool mentionsRejects =
      toLower(text_.substr(statement.begin, statement.end - statement.begin)).find("rejects") != string::npos;
  if (!mentionsRejects) return own;
  // A position in the script is a number that no other scan has.
  Steps steps = takeRejectSteps(*own.back(), statement.begin);
  std::ranges::move(own, std::back_inserter(steps));
  return steps;
}

unique_ptr<SQLStatement> parseOwnSql(const string& sql) {
  Steps steps = stepsOf(sql, {});
  return std::move(steps.at(0));
}

}  // namespace bobbin
