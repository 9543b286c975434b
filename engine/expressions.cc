#include "engine/expressions.h"

#include "duckdb/function/lambda_functions.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/logical_operator_visitor.hpp"

namespace bobbin {
namespace {

const duckdb::BoundFunctionExpression* asScalarCall(const Expression& expression) {
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_FUNCTION) return nullptr;
  return &expression.Cast<duckdb::BoundFunctionExpression>();
}

/// A lambda's body is not among the children of its call.
const Expression* lambdaOf(const Expression& expression) {
  const duckdb::BoundFunctionExpression* call = asScalarCall(expression);
  if (!call || !call->function.bind_lambda || !call->bind_info) return nullptr;
  return call->bind_info->Cast<duckdb::ListLambdaBindData>().lambda_expr.get();
}

}  // namespace

bool anyPartOf(const Expression& expression, const std::function<bool(const Expression&)>& matches) {
  const Expression* body = lambdaOf(expression);
  bool found = matches(expression) || (body && anyPartOf(*body, matches));
  duckdb::ExpressionIterator::EnumerateChildren(
      expression, [&](const Expression& child) { found = found || anyPartOf(child, matches); });
  return found;
}

bool anyExpression(LogicalOperator& op, const std::function<bool(const Expression&)>& matches) {
  bool found = false;
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(
      op, [&](Expr* expression) { found = found || anyPartOf(**expression, matches); });
  return found;
}

std::string_view scalarFunctionOf(const Expression& expression) {
  const duckdb::BoundFunctionExpression* call = asScalarCall(expression);
  return call ? std::string_view(call->function.name) : std::string_view();
}

bool callsVolatileFunction(LogicalOperator& op) {
  return anyExpression(op, [](const Expression& expression) {
    const duckdb::BoundFunctionExpression* call = asScalarCall(expression);
    // `error` is volatile only to keep the optimizer from calling it.
    return call && call->function.stability == duckdb::FunctionStability::VOLATILE && call->function.name != "error";
  });
}

}  // namespace bobbin
