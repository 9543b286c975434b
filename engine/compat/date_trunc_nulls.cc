#include "duckdb/optimizer/statistics_propagator.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "engine/compat/check/override.h"

namespace duckdb {

const bobbin::OverrideOf<unique_ptr<BaseStatistics>(StatisticsPropagator*, BoundFunctionExpression&,
                                                    unique_ptr<Expression>&)>
    kPropagateFunction(
        "_ZN6duckdb20StatisticsPropagator19PropagateExpressionERNS_23BoundFunctionExpressionERNS_10unique_ptrINS_"
        "10ExpressionESt14default_deleteIS4_ELb1EEE");

/// The library holds that `date_trunc` is never NULL, and drops `IS NULL` tests on it.
unique_ptr<BaseStatistics> StatisticsPropagator::PropagateExpression(BoundFunctionExpression& expr,
                                                                     unique_ptr<Expression>& expr_ptr) {
  // Asked first, because the library may replace the expression.
  const bool truncatesDate = expr.function.name == "date_trunc" || expr.function.name == "datetrunc";
  unique_ptr<BaseStatistics> statistics = kPropagateFunction.original()(this, expr, expr_ptr);
  if (statistics && truncatesDate) statistics->Set(StatsInfo::CAN_HAVE_NULL_AND_VALID_VALUES);
  return statistics;
}

}  // namespace duckdb
