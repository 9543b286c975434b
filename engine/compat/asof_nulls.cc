#include "engine/compat/asof_nulls.h"

#include "duckdb/planner/expression/bound_case_expression.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"

namespace bobbin {

using duckdb::JoinCondition;

void guardAsOfNulls(Plan& op) {
  if (op->type != Op::LOGICAL_ASOF_JOIN) return;
  vector<JoinCondition>& conditions = op->Cast<duckdb::LogicalComparisonJoin>().conditions;
  if (conditions.size() < 2) return;
  JoinCondition guard;
  guard.comparison = ExpressionType::COMPARE_EQUAL;
  guard.left = constantOf(Value::BOOLEAN(true));
  guard.right = guard.left->Copy();
  for (const JoinCondition& condition : conditions) {
    if (condition.comparison == ExpressionType::COMPARE_NOT_DISTINCT_FROM) continue;
    guard.left = make_uniq<duckdb::BoundCaseExpression>(isNull(*condition.left),
                                                        constantOf(Value(LogicalType::BOOLEAN)), std::move(guard.left));
  }
  conditions.insert(conditions.begin(), std::move(guard));
}

}  // namespace bobbin
