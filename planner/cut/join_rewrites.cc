#include "planner/cut/join_rewrites.h"

#include "duckdb/optimizer/column_binding_replacer.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "duckdb/planner/operator/logical_set_operation.hpp"

namespace bobbin {

using duckdb::JoinCondition;
using duckdb::JoinType;
using duckdb::LogicalComparisonJoin;

namespace {

/// Takes the subtree out of its slot, and makes the rest of the plan look for its columns under `tableIndex`.
Plan detach(Cutter& cutter, Plan& slot, idx_t tableIndex) {
  slot->ResolveOperatorTypes();
  const vector<ColumnBinding> outputs = slot->GetColumnBindings();
  Plan subtree = std::exchange(slot, cutter.graph().read({}, outputs, slot->types));
  cutter.rebind(outputs, LogicalOperator::GenerateColumnBindings(tableIndex, outputs.size()));
  return subtree;
}

/// Another reader of the exchange, with bindings of its own. `replacer` learns to turn the old ones into those.
Plan readUnderNewBindings(Cutter& cutter, const Input& exchange, duckdb::ColumnBindingReplacer& replacer) {
  const vector<ColumnBinding>& former = exchange.spec.bindings;
  const auto own = LogicalOperator::GenerateColumnBindings(cutter.newTableIndex(), former.size());
  for (idx_t index = 0; index < own.size(); ++index)
    replacer.replacement_bindings.emplace_back(former[index], own[index]);
  Plan reader = cutter.readAgain(exchange, own);
  for (const SharedExpr& key : exchange.hashKeys) {
    Expr rebound = key->Copy();
    replacer.VisitExpression(&rebound);
    Input::from(*reader)->hashKeys.emplace_back(std::move(rebound));
  }
  return reader;
}

/// The left rows of a join of two exchanges that have no match, with NULL for each of its right columns.
Plan unmatchedLeftRows(Cutter& cutter, LogicalComparisonJoin& join) {
  auto anti = make_uniq<LogicalComparisonJoin>(JoinType::ANTI);
  anti->left_projection_map = join.left_projection_map;
  duckdb::ColumnBindingReplacer replacer;
  for (const Plan& side : join.children)
    anti->children.push_back(readUnderNewBindings(cutter, *Input::from(*side), replacer));
  for (const JoinCondition& condition : join.conditions) {
    JoinCondition& copy = anti->conditions.emplace_back();
    copy.left = condition.left->Copy();
    copy.right = condition.right->Copy();
    copy.comparison = condition.comparison;
  }
  replacer.VisitOperator(*anti);
  Exprs columns = columnsOf(*anti);
  while (columns.size() < join.types.size()) columns.push_back(constantOf(Value(join.types[columns.size()])));
  Plan rows = std::move(anti);
  insertAbove(rows, make_uniq<duckdb::LogicalProjection>(cutter.newTableIndex(), std::move(columns)));
  return rows;
}

}  // namespace

bool isRewritable(const LogicalOperator& join) {
  if (join.type != Op::LOGICAL_COMPARISON_JOIN) return false;
  const auto& comparisons = join.Cast<LogicalComparisonJoin>();
  return !comparisons.predicate && std::ranges::none_of(comparisons.conditions, [](const JoinCondition& condition) {
    return condition.left->IsVolatile() || condition.right->IsVolatile();
  });
}

Spread swapSides(Cutter& cutter, Plan& slot) {
  auto& join = slot->Cast<LogicalComparisonJoin>();
  if (join.join_type == JoinType::INNER || duckdb::IsLeftOuterJoin(join.join_type) ||
      join.join_type == JoinType::RIGHT) {
    // Both sides' columns are output, and what is above may count on their order.
    auto inOrder = make_uniq<duckdb::LogicalProjection>(cutter.newTableIndex(), columnsOf(join));
    inOrder->children.push_back(detach(cutter, slot, inOrder->table_index));
    slot = std::move(inOrder);
  }
  join.join_type = duckdb::InverseJoinType(join.join_type);
  std::swap(join.children[0], join.children[1]);
  std::swap(join.left_projection_map, join.right_projection_map);
  for (JoinCondition& condition : join.conditions) {
    std::swap(condition.left, condition.right);
    condition.comparison = duckdb::FlipComparisonExpression(condition.comparison);
  }
  join.join_stats.clear();
  join.filter_pushdown.reset();
  return cutter.visit(slot);
}

Spread splitFullJoin(Cutter& cutter, Plan& slot) {
  auto& join = slot->Cast<LogicalComparisonJoin>();
  const idx_t unionIndex = cutter.newTableIndex();
  Plan right = detach(cutter, slot, unionIndex);
  Plan unmatched = unmatchedLeftRows(cutter, join);
  join.join_type = JoinType::RIGHT;
  return cutter.replace(slot, make_uniq<duckdb::LogicalSetOperation>(unionIndex, join.types.size(), std::move(right),
                                                                     std::move(unmatched), Op::LOGICAL_UNION, true));
}

Spread dropBuildRepeats(Cutter& cutter, LogicalOperator& join) {
  Plan& build = join.children[1];
  Input& rows = *Input::from(*build);
  Flow flow = Flow::spread(rows);
  flow.branches[0].splitsSkew = true;
  Exprs hashKeys;
  for (const SharedExpr& key : rows.hashKeys) hashKeys.push_back(key->Copy());
  Exprs compared;
  for (const JoinCondition& condition : join.Cast<LogicalComparisonJoin>().conditions)
    compared.push_back(condition.right->Copy());
  insertAbove(build, make_uniq<duckdb::LogicalDistinct>(std::move(compared), duckdb::DistinctType::DISTINCT_ON));
  cutter.graph().remarks(*build).label = "partial distinct";
  cutter.graph().remarks(*build).decision = "dropped the repeats of a skewed build side";
  return cutter.cut(build, flow, Destination::hash(hashKeys, flow.partitionCount()));
}

}  // namespace bobbin
