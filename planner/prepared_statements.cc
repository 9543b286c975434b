#include "planner/prepared_statements.h"

#include "duckdb/execution/expression_executor.hpp"
#include "duckdb/main/client_data.hpp"
#include "duckdb/main/prepared_statement.hpp"
#include "duckdb/main/prepared_statement_data.hpp"
#include "duckdb/parser/parsed_data/bound_pragma_info.hpp"
#include "duckdb/parser/statement/execute_statement.hpp"
#include "duckdb/parser/statement/pragma_statement.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression_binder/constant_binder.hpp"
#include "engine/expressions.h"
#include "planner/script.h"

namespace bobbin {
namespace {

duckdb::BoundParameterData argumentOf(ClientContext& context, unique_ptr<duckdb::ParsedExpression> given) {
  const bool isLiteral = given->type == ExpressionType::VALUE_CONSTANT;
  const shared_ptr<duckdb::Binder> binder = duckdb::Binder::CreateBinder(context);
  binder->SetCanContainNulls(true);
  const Expr bound = duckdb::ConstantBinder(*binder, context, "EXECUTE statement").Bind(given);
  if (anyPartOf(*bound, [](const Expression& part) { return scalarFunctionOf(part) == "nextval"; }))
    throw Error(ErrorKind::User, "Bobbin does not support nextval as an argument of EXECUTE. Put it in the PREPARE.");
  const Value value = duckdb::ExpressionExecutor::EvaluateScalar(context, *bound, true);
  // A literal adapts to the type that its place calls for.
  if (isLiteral && value.type() == LogicalType::VARCHAR) return {value, LogicalTypeId::STRING_LITERAL};
  if (isLiteral && value.type().IsIntegral()) return {value, LogicalType::INTEGER_LITERAL(value)};
  return {value, value.type()};
}

Invocation resolveExecute(ClientContext& context, const duckdb::ExecuteStatement& execute) {
  const auto& prepared = duckdb::ClientData::Get(context).prepared_statements;
  const auto found = prepared.find(execute.name);
  if (found == prepared.end()) throw duckdb::BinderException("Prepared statement \"%s\" does not exist", execute.name);
  Invocation invocation{found->second->unbound_statement->Copy()};
  for (const auto& [name, given] : execute.named_values)
    invocation.arguments[name] = argumentOf(context, given->Copy());
  duckdb::PreparedStatement::VerifyParameters(invocation.arguments, found->second->unbound_statement->named_param_map);
  return invocation;
}

Invocation resolvePragma(ClientContext& context, const duckdb::PragmaStatement& pragma) {
  const auto bound =
      duckdb::Binder::CreateBinder(context)->BindPragma(*pragma.info->Copy(), duckdb::QueryErrorContext());
  return {parseOwnSql(bound->function.query(context, {bound->parameters, bound->named_parameters}))};
}

}  // namespace

Invocation resolveInvocation(ClientContext& context, const duckdb::SQLStatement& statement) {
  if (statement.type == duckdb::StatementType::EXECUTE_STATEMENT)
    return resolveExecute(context, statement.Cast<duckdb::ExecuteStatement>());
  if (statement.type == duckdb::StatementType::PRAGMA_STATEMENT)
    return resolvePragma(context, statement.Cast<duckdb::PragmaStatement>());
  return {statement.Copy()};
}

}  // namespace bobbin
