#include "planner/sound/collated_set_operations.h"

#include "duckdb/function/aggregate_function.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/bound_window_expression.hpp"
#include "duckdb/planner/expression_binder.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "duckdb/planner/operator/logical_set_operation.hpp"
#include "duckdb/planner/operator/logical_window.hpp"

namespace bobbin {
namespace {

/// False if no column has a collation.
bool collate(ClientContext& context, Exprs& columns, const vector<LogicalType>& types) {
  bool isCollated = false;
  for (idx_t index = 0; index < types.size(); ++index) {
    if (types[index].id() == LogicalTypeId::VARCHAR)
      isCollated |= duckdb::ExpressionBinder::PushCollation(context, columns[index], types[index]);
  }
  return isCollated;
}

/// With ALL, the nth of some equal rows meets only the nth on the other side.
void numberEqualRows(duckdb::Binder& binder, Plan& side, Exprs& keys) {
  auto number = make_uniq<duckdb::BoundWindowExpression>(ExpressionType::WINDOW_ROW_NUMBER, LogicalType::BIGINT,
                                                         nullptr, nullptr);
  number->start = duckdb::WindowBoundary::UNBOUNDED_PRECEDING;
  number->end = duckdb::WindowBoundary::UNBOUNDED_FOLLOWING;
  number->partitions = copyOf(keys);
  auto window = make_uniq<duckdb::LogicalWindow>(binder.GenerateTableIndex());
  window->expressions.push_back(std::move(number));
  keys.push_back(columnRef(LogicalType::BIGINT, {window->window_index, 0}));
  insertAbove(side, std::move(window));
}

}  // namespace

void joinCollatedSetOperation(duckdb::Binder& binder, Plan& op) {
  if (op->type != Op::LOGICAL_EXCEPT && op->type != Op::LOGICAL_INTERSECT) return;
  auto& operation = op->Cast<duckdb::LogicalSetOperation>();
  Exprs outputs = columnsOf(*op->children[0]);
  Exprs left = copyOf(outputs);
  Exprs right = columnsOf(*op->children[1]);
  vector<LogicalType> types = op->children[0]->types;
  for (idx_t index = 0; index < types.size(); ++index) {
    const LogicalType& other = right[index]->return_type;
    if (other.id() == LogicalTypeId::VARCHAR && !duckdb::StringType::GetCollation(other).empty()) types[index] = other;
  }
  if (!collate(binder.context, left, types)) return;
  collate(binder.context, right, types);
  if (operation.setop_all) {
    numberEqualRows(binder, op->children[0], left);
    numberEqualRows(binder, op->children[1], right);
  }
  auto join = make_uniq<duckdb::LogicalComparisonJoin>(op->type == Op::LOGICAL_EXCEPT ? duckdb::JoinType::ANTI
                                                                                      : duckdb::JoinType::SEMI);
  for (idx_t key = 0; key < left.size(); ++key) {
    duckdb::JoinCondition& condition = join->conditions.emplace_back();
    condition.left = std::move(left[key]);
    condition.right = std::move(right[key]);
    condition.comparison = ExpressionType::COMPARE_NOT_DISTINCT_FROM;
  }
  join->children = std::move(op->children);
  // Without ALL, the binder has put a DISTINCT above.
  auto projection = make_uniq<duckdb::LogicalProjection>(operation.table_index, std::move(outputs));
  projection->children.push_back(std::move(join));
  op = std::move(projection);
}

}  // namespace bobbin
