#include "planner/cut/key_filters.h"

#include <fmt/format.h>

#include "common/invariant.h"
#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"

namespace bobbin {

using duckdb::JoinType;

namespace {

using Target = Cutter::FilterTarget;

/// Whether every output row of the join comes from a row of that side, and from no other row of it.
bool passesRowsOf(JoinType type, idx_t side) {
  using enum JoinType;
  if (type == INNER) return true;
  if (side == 0) return type == LEFT || type == SEMI || type == ANTI || type == MARK || type == SINGLE;
  return type == RIGHT || type == RIGHT_SEMI || type == RIGHT_ANTI;
}

/// Follows a column down to the scans whose rows can be dropped when the column's value is unwanted.
class Tracer {
 public:
  explicit Tracer(std::vector<Target>& targets) : targets_(targets) {}

  void follow(LogicalOperator& op, const Expression& column, Target via) {
    if (column.type != ExpressionType::BOUND_COLUMN_REF) return;
    const ColumnBinding binding = column.Cast<duckdb::BoundColumnRefExpression>().binding;
    const vector<ColumnBinding> outputs = op.GetColumnBindings();
    const idx_t position = std::ranges::find(outputs, binding) - outputs.begin();
    if (position == outputs.size()) return;
    switch (op.type) {
      case Op::LOGICAL_EXTENSION_OPERATOR:
        return reach(op, binding, via);
      case Op::LOGICAL_FILTER:
      case Op::LOGICAL_UNNEST:
      case Op::LOGICAL_ORDER_BY:
        return follow(*op.children[0], column, via);
      case Op::LOGICAL_MATERIALIZED_CTE:
        return follow(*op.children[1], column, via);
      case Op::LOGICAL_PROJECTION:
        return follow(*op.children[0], *op.expressions[position], via);
      case Op::LOGICAL_DISTINCT:
        if (std::ranges::any_of(op.Cast<duckdb::LogicalDistinct>().distinct_targets,
                                [&](const Expr& target) { return target->Equals(column); })) {
          follow(*op.children[0], column, via);
        }
        return;
      case Op::LOGICAL_AGGREGATE_AND_GROUP_BY: {
        const auto& aggregate = op.Cast<duckdb::LogicalAggregate>();
        if (position < aggregate.groups.size() && aggregate.grouping_sets.size() <= 1)
          follow(*op.children[0], *aggregate.groups[position], via);
        return;
      }
      case Op::LOGICAL_UNION:
        via.drivesProbe = false;
        for (Plan& child : op.children)
          follow(*child, *columnRef(column.return_type, child->GetColumnBindings()[position]), via);
        return;
      case Op::LOGICAL_CROSS_PRODUCT:
      case Op::LOGICAL_DELIM_JOIN:
      case Op::LOGICAL_COMPARISON_JOIN:
        return followJoin(op, column, via);
      default:
        return;
    }
  }

 private:
  void reach(LogicalOperator& op, ColumnBinding binding, Target via) {
    via.scan = Input::from(op, Input::Kind::Files);
    via.column = binding.column_index;
    const auto isSame = [&](const Target& known) { return known.scan == via.scan && known.column == via.column; };
    if (via.scan && std::ranges::none_of(targets_, isSame)) targets_.push_back(via);
  }

  void followJoin(LogicalOperator& join, const Expression& column, Target via) {
    const JoinType type = joinTypeOf(join);
    const auto into = [&](idx_t side, const Expression& expression) {
      Target next = via;
      next.drivesProbe = via.drivesProbe && side == 0;
      follow(*join.children[side], expression, next);
    };
    for (const idx_t side : {0, 1}) {
      if (!passesRowsOf(type, side)) continue;
      into(side, column);
      if (join.type != Op::LOGICAL_COMPARISON_JOIN || type == JoinType::MARK) continue;
      // Rows of the other side that hold an unwanted value could only have matched rows that are dropped.
      for (const duckdb::JoinCondition& condition : join.Cast<duckdb::LogicalComparisonJoin>().conditions) {
        const bool isEquality = condition.comparison == ExpressionType::COMPARE_EQUAL ||
                                condition.comparison == ExpressionType::COMPARE_NOT_DISTINCT_FROM;
        if (isEquality && (side == 0 ? condition.left : condition.right)->Equals(column))
          into(1 - side, side == 0 ? *condition.right : *condition.left);
      }
    }
  }

  std::vector<Target>& targets_;
};

/// A build side that is a whole table has every key, as a rule.
bool dropsRows(LogicalOperator& build) {
  return anyOperator(build, [](LogicalOperator& op) {
    if (const Input* scan = Input::from(op, Input::Kind::Files))
      return scan->pendingKeyFilters > 0 || !scan->files->get().table_filters.filters.empty();
    return op.type != Op::LOGICAL_PROJECTION && op.type != Op::LOGICAL_AGGREGATE_AND_GROUP_BY &&
           op.type != Op::LOGICAL_COMPARISON_JOIN;
  });
}

}  // namespace

JoinType joinTypeOf(const LogicalOperator& join) {
  return join.type == Op::LOGICAL_CROSS_PRODUCT ? JoinType::INNER : join.Cast<duckdb::LogicalJoin>().join_type;
}

std::vector<Target> holdScans(LogicalOperator& join, const JoinKeys& keys) {
  const JoinType type = joinTypeOf(join);
  std::vector<Target> targets;
  if ((type != JoinType::SEMI && !passesRowsOf(type, 1)) || !dropsRows(*join.children[1])) return targets;
  Tracer tracer(targets);
  for (idx_t key = 0; key < keys.left.size(); ++key) {
    if (!keys.left[key]->return_type.IsNested())
      tracer.follow(*join.children[0], *keys.left[key], {.key = key, .drivesProbe = true});
  }
  std::erase_if(targets, [](const Target& target) { return target.scan->weight() <= CutContext::kSmallBytes / 4; });
  for (const Target& target : targets) ++target.scan->pendingKeyFilters;
  return targets;
}

void releaseScans(Cutter& cutter, std::vector<Target>& held, const JoinKeys& keys, const Input* build) {
  const StatementContext& cluster = cutter.context().statement;
  for (const Target& target : std::exchange(held, {})) {
    Input& scan = *target.scan;
    invariant(scan.pendingKeyFilters > 0, "a scan is released once by each join that held it");
    --scan.pendingKeyFilters;
    const std::optional<idx_t> column = build ? build->indexOf(*keys.right[target.key]) : std::nullopt;
    if (!column) continue;
    // Every container reads the whole build side to make the filter.
    const bool paysOff =
        build->rows() <= scan.rows() / (cluster.slots + 1) && build->weight() <= scan.weight() / cluster.slots;
    if (!paysOff || build->rows() > cluster.containerMemory / 256) continue;
    scan.spec.keyFilters.push_back(
        {cutter.graph().newInputId(), build->spec.storedTypes, build->spec.columns[*column], target.column});
    scan.keyFilterBlocks.push_back(build->blocks);
    string& decision = cutter.graph().remarks(scan).decision;
    const LogicalGet& get = scan.files->get();
    decision += fmt::format("{}{} filtered by the {} keys of {}", decision.empty() ? "" : "; ",
                            get.GetColumnName(get.GetColumnIds()[target.column]), build->rows(),
                            build->blocks.size() == 1 ? fmt::format("block {}", build->blocks[0]->id) : "a table");
  }
}

}  // namespace bobbin
