#include "planner/cut/determinism.h"

#include <set>

#include "duckdb/function/lambda_functions.hpp"
#include "duckdb/planner/expression/bound_aggregate_expression.hpp"
#include "duckdb/planner/expression/bound_case_expression.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "duckdb/planner/expression/bound_window_expression.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/logical_operator_visitor.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"
#include "planner/cut/leaves.h"

namespace bobbin {
namespace {

bool ignoresRowOrder(const duckdb::AggregateFunction& function) {
  // DuckDB marks few of them.
  static const std::set<string> kUnmarked = {
      "avg",         "corr",          "covar_pop",     "covar_samp", "entropy",  "favg",     "fsum",
      "histogram",   "kahan_sum",     "kurtosis",      "mad",        "mean",     "median",   "product",
      "quantile",    "quantile_cont", "quantile_disc", "sem",        "skewness", "stddev",   "stddev_pop",
      "stddev_samp", "sum",           "sumkahan",      "var_pop",    "var_samp", "variance", "approx_count_distinct",
      "bit_and",     "bit_or",        "bit_xor",       "count_if",   "countif"};
  return function.order_dependent == duckdb::AggregateOrderDependent::NOT_ORDER_DEPENDENT ||
         kUnmarked.contains(function.name) || function.name.starts_with("regr_");
}

bool treatsTiesAlike(const duckdb::BoundWindowExpression& window) {
  using enum duckdb::WindowBoundary;
  const auto countsRows = [](duckdb::WindowBoundary bound) {
    return bound == CURRENT_ROW_ROWS || bound == EXPR_PRECEDING_ROWS || bound == EXPR_FOLLOWING_ROWS;
  };
  switch (window.GetExpressionType()) {
    case ExpressionType::WINDOW_RANK:
    case ExpressionType::WINDOW_RANK_DENSE:
    case ExpressionType::WINDOW_PERCENT_RANK:
    case ExpressionType::WINDOW_CUME_DIST:
      return window.arg_orders.empty();
    case ExpressionType::WINDOW_AGGREGATE:
      return ignoresRowOrder(*window.aggregate) && !countsRows(window.start) && !countsRows(window.end);
    default:
      return false;
  }
}

const Expression* lambdaOf(const duckdb::BoundFunctionExpression& call) {
  if (!call.function.bind_lambda || !call.bind_info) return nullptr;
  return call.bind_info->Cast<duckdb::ListLambdaBindData>().lambda_expr.get();
}

bool leavesSomethingToChance(const Expression& expression) {
  switch (expression.GetExpressionClass()) {
    case duckdb::ExpressionClass::BOUND_FUNCTION:
      // `error` is volatile only to keep the optimizer from calling it. A lambda's body is not among the children.
      if (const auto& call = expression.Cast<duckdb::BoundFunctionExpression>(); call.function.name != "error") {
        if (call.function.stability == duckdb::FunctionStability::VOLATILE) return true;
        if (const Expression* body = lambdaOf(call); body && leavesSomethingToChance(*body)) return true;
      }
      break;
    case duckdb::ExpressionClass::BOUND_AGGREGATE:
      if (!ignoresRowOrder(expression.Cast<duckdb::BoundAggregateExpression>().function)) return true;
      break;
    case duckdb::ExpressionClass::BOUND_WINDOW:
      if (!treatsTiesAlike(expression.Cast<duckdb::BoundWindowExpression>())) return true;
      break;
    default:
      break;
  }
  bool found = false;
  duckdb::ExpressionIterator::EnumerateChildren(
      expression, [&](const Expression& child) { found = found || leavesSomethingToChance(child); });
  return found;
}

bool picksRows(LogicalOperator& op) {
  switch (op.type) {
    case Op::LOGICAL_LIMIT:
    case Op::LOGICAL_TOP_N:
    case Op::LOGICAL_SAMPLE:
    case Op::LOGICAL_ASOF_JOIN:
    case Op::LOGICAL_POSITIONAL_JOIN:
      return true;
    case Op::LOGICAL_DISTINCT:
      return op.Cast<duckdb::LogicalDistinct>().distinct_type == duckdb::DistinctType::DISTINCT_ON;
    case Op::LOGICAL_GET:
      return !readsFixedRows(op.Cast<LogicalGet>());
    default:
      return false;
  }
}

/// DuckDB plans a scalar subquery as `first` and `count(*)` of its rows, below a projection that fails if there are
/// two.
bool checksForOneRow(LogicalOperator& op) {
  if (op.type != Op::LOGICAL_PROJECTION || op.children[0]->type != Op::LOGICAL_AGGREGATE_AND_GROUP_BY) return false;
  if (op.expressions.size() != 1 || op.expressions[0]->GetExpressionClass() != duckdb::ExpressionClass::BOUND_CASE) {
    return false;
  }
  const string failure = op.expressions[0]->Cast<duckdb::BoundCaseExpression>().case_checks[0].then_expr->ToString();
  return failure.find("More than one row returned by a subquery") != string::npos;
}

}  // namespace

bool isDeterministic(LogicalOperator& plan) {
  if (checksForOneRow(plan)) return isDeterministic(*plan.children[0]->children[0]);
  bool found = picksRows(plan);
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(
      plan, [&](Expr* expression) { found = found || leavesSomethingToChance(**expression); });
  return !found && std::ranges::all_of(plan.children, [](Plan& child) { return isDeterministic(*child); });
}

}  // namespace bobbin
