#include "planner/cut/determinism.h"

#include <set>

#include "duckdb/main/config.hpp"
#include "duckdb/main/settings.hpp"
#include "duckdb/planner/expression/bound_aggregate_expression.hpp"
#include "duckdb/planner/expression/bound_case_expression.hpp"
#include "duckdb/planner/expression/bound_window_expression.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"
#include "duckdb/planner/operator/logical_recursive_cte.hpp"
#include "engine/expressions.h"
#include "engine/partial_aggregates.h"
#include "planner/cut/leaves.h"

namespace bobbin {
namespace {

bool ignoresRowOrder(const duckdb::AggregateFunction& function, const string& name) {
  // DuckDB marks few of them.
  static const std::set<string> kUnmarked = {"avg",
                                             "corr",
                                             "covar_pop",
                                             "covar_samp",
                                             "entropy",
                                             "favg",
                                             "fsum",
                                             "histogram",
                                             "kahan_sum",
                                             "kurtosis",
                                             "mad",
                                             "mean",
                                             "median",
                                             "product",
                                             "quantile",
                                             "quantile_cont",
                                             "quantile_disc",
                                             "sem",
                                             "skewness",
                                             "stddev",
                                             "stddev_pop",
                                             "stddev_samp",
                                             "sum",
                                             "sumkahan",
                                             "var_pop",
                                             "var_samp",
                                             "variance",
                                             "approx_count_distinct",
                                             "bit_and",
                                             "bit_or",
                                             "bit_xor",
                                             "count_if",
                                             "countif",
                                             "kurtosis_pop",
                                             "sum_no_overflow",
                                             kSumOfCounts};
  return function.order_dependent == duckdb::AggregateOrderDependent::NOT_ORDER_DEPENDENT || kUnmarked.contains(name) ||
         name.starts_with("regr_");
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
      return ignoresRowOrder(*window.aggregate, window.aggregate->name) && !countsRows(window.start) &&
             !countsRows(window.end);
    default:
      return false;
  }
}

bool dependsOnRowOrder(const Expression& expression) {
  if (expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_WINDOW)
    return !treatsTiesAlike(expression.Cast<duckdb::BoundWindowExpression>());
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_AGGREGATE) return false;
  const auto& call = expression.Cast<duckdb::BoundAggregateExpression>();
  return !ignoresRowOrder(call.function, aggregateNameOf(call));
}

/// A key that is not a column has a collation, under which rows that differ are equal.
bool picksAmongEquals(const duckdb::LogicalDistinct& distinct) {
  const auto isColumn = [](const Expr& key) { return key->type == ExpressionType::BOUND_COLUMN_REF; };
  return distinct.distinct_type == duckdb::DistinctType::DISTINCT_ON ||
         !std::ranges::all_of(distinct.distinct_targets, isColumn);
}

bool picksRows(ClientContext& context, LogicalOperator& op) {
  if (const Input* input = Input::from(op)) return input->files && !readsFixedRows(input->files->get());
  switch (op.type) {
    case Op::LOGICAL_LIMIT:
    case Op::LOGICAL_TOP_N:
    case Op::LOGICAL_SAMPLE:
    case Op::LOGICAL_ASOF_JOIN:
    case Op::LOGICAL_POSITIONAL_JOIN:
      return true;
    case Op::LOGICAL_DISTINCT:
      return picksAmongEquals(op.Cast<duckdb::LogicalDistinct>());
    case Op::LOGICAL_RECURSIVE_CTE:
      return !op.Cast<duckdb::LogicalRecursiveCTE>().key_targets.empty();
    case Op::LOGICAL_COMPARISON_JOIN:
    case Op::LOGICAL_DELIM_JOIN:
      return op.Cast<duckdb::LogicalComparisonJoin>().join_type == duckdb::JoinType::SINGLE &&
             !duckdb::DBConfig::GetSetting<duckdb::ScalarSubqueryErrorOnMultipleRowsSetting>(context);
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

bool isDeterministic(ClientContext& context, LogicalOperator& plan) {
  if (checksForOneRow(plan)) return isDeterministic(context, *plan.children[0]->children[0]);
  if (picksRows(context, plan) || callsVolatileFunction(plan) || anyExpression(plan, dependsOnRowOrder)) return false;
  return std::ranges::all_of(plan.children, [&](Plan& child) { return isDeterministic(context, *child); });
}

}  // namespace bobbin
