#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"
#include "duckdb/planner/query_node/bound_recursive_cte_node.hpp"
#include "engine/compat/check/override.h"
#include "engine/duck.h"

namespace duckdb {

const bobbin::OverrideOf<bobbin::Plan(Binder*, BoundRecursiveCTENode&)> kPlanRecursiveCte(
    "_ZN6duckdb6Binder10CreatePlanERNS_21BoundRecursiveCTENodeE");

/// Under WITH RECURSIVE, a UNION that does not refer to itself becomes a UNION ALL. The plan keeps no trace of that.
unique_ptr<LogicalOperator> Binder::CreatePlan(BoundRecursiveCTENode& node) {
  bobbin::Plan plan = kPlanRecursiveCte.original()(this, node);
  if (plan->type != LogicalOperatorType::LOGICAL_UNION || node.union_all) return plan;
  bobbin::Exprs columns = bobbin::columnsOf(*plan);
  for (bobbin::Expr& column : columns) ExpressionBinder::PushCollation(context, column, column->return_type);
  bobbin::insertAbove(plan, make_uniq<LogicalDistinct>(std::move(columns), DistinctType::DISTINCT));
  return plan;
}

}  // namespace duckdb
