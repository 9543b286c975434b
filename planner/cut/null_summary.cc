#include "planner/cut/null_summary.h"

#include "common/invariant.h"
#include "duckdb/optimizer/column_binding_replacer.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"
#include "duckdb/planner/operator/logical_set_operation.hpp"
#include "planner/cut/rules.h"

namespace bobbin {
namespace {

Expr& buildKeyOf(LogicalOperator& join) { return join.Cast<duckdb::LogicalComparisonJoin>().conditions[0].right; }

}  // namespace

bool needsNullSummary(const LogicalOperator& join) {
  if (join.type != Op::LOGICAL_COMPARISON_JOIN) return false;
  const auto& mark = join.Cast<duckdb::LogicalComparisonJoin>();
  if (mark.join_type != duckdb::JoinType::MARK || !mark.mark_types.empty() || mark.conditions.size() != 1) return false;
  const duckdb::JoinCondition& condition = mark.conditions[0];
  return condition.comparison == ExpressionType::COMPARE_EQUAL && !condition.left->IsVolatile() &&
         !condition.right->IsVolatile();
}

bool computeNullSummary(Cutter& cutter, LogicalOperator& join) {
  shared_ptr<StoredBlock>& block = cutter.nullSummaries[&join];
  if (block) return block->output.has_value();
  const Input* build = Input::from(*join.children[1], Input::Kind::Exchange);
  invariant(build && build->isMeasured(), "a null summary is taken from a measured exchange");
  Plan rows = cutter.readAgain(*build, build->spec.bindings);
  const Flow flow = spreadEvenIfSmall(*rows, Flow::whole({Input::from(*rows)}, Order::None, false));
  insertAbove(rows,
              make_uniq<duckdb::LogicalDistinct>(listOf(isNull(*buildKeyOf(join))), duckdb::DistinctType::DISTINCT_ON));
  cutter.graph().remarks(*rows).label = "one NULL key and one other";
  block = cutter.graph().add(std::move(rows), unordered(flow), {.anyChoiceServes = true});
  return false;
}

Flow addNullSummary(Cutter& cutter, LogicalOperator& join) {
  const shared_ptr<StoredBlock>& block = cutter.nullSummaries.at(&join);
  const idx_t columns = block->types.size();
  unique_ptr<Input> summary = cutter.graph().read(
      {block}, LogicalOperator::GenerateColumnBindings(cutter.newTableIndex(), columns), block->types);
  Flow flow = Flow::whole({summary.get()}, Order::None, false);

  Plan& build = join.children[1];
  const idx_t unionIndex = cutter.newTableIndex();
  duckdb::ColumnBindingReplacer replacer;
  for (const ColumnBinding& binding : build->GetColumnBindings())
    replacer.replacement_bindings.emplace_back(binding,
                                               ColumnBinding(unionIndex, replacer.replacement_bindings.size()));
  replacer.VisitExpression(&buildKeyOf(join));
  build = make_uniq<duckdb::LogicalSetOperation>(unionIndex, columns, std::move(build), std::move(summary),
                                                 Op::LOGICAL_UNION, true);
  return flow;
}

}  // namespace bobbin
