// Operators that need rows with equal keys in one task.

#include "duckdb/planner/expression/bound_window_expression.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"
#include "duckdb/planner/operator/logical_set_operation.hpp"
#include "duckdb/planner/operator/logical_window.hpp"
#include "engine/expressions.h"
#include "engine/task_number.h"
#include "planner/cut/rules.h"
#include "planner/cut/window_reach.h"

namespace bobbin {

using duckdb::LogicalWindow;

namespace {

/// Gathering more than this for a window is reported as a fallback.
constexpr uint64_t kModestWindowBytes = 256 * kMiB;

Exprs partitionKeysOf(const Expr& window) {
  Exprs keys = copyOf(window->Cast<duckdb::BoundWindowExpression>().partitions);
  std::erase_if(keys, [](const Expr& key) { return key->IsVolatile(); });
  return keys;
}

/// The longest run of leading functions that one exchange can serve, and its keys.
std::pair<idx_t, Exprs> leadingWindows(const Exprs& functions) {
  Exprs shared = partitionKeysOf(functions[0]);
  for (idx_t count = 1; count < functions.size(); ++count) {
    const Exprs own = partitionKeysOf(functions[count]);
    Exprs narrowed = copyOf(shared);
    std::erase_if(narrowed, [&](const Expr& key) {
      return std::ranges::none_of(own, [&](const Expr& other) { return other->Equals(*key); });
    });
    if (narrowed.empty() && !(shared.empty() && own.empty())) return {count, std::move(shared)};
    shared = std::move(narrowed);
  }
  return {functions.size(), std::move(shared)};
}

/// How many leading functions with no PARTITION BY one range exchange can serve. 0 if some need one task anyway.
idx_t leadingRangedWindows(ClientContext& context, const Exprs& functions) {
  using duckdb::BoundWindowExpression;
  const BoundWindowExpression* ordered = nullptr;
  idx_t count = functions.size();
  for (idx_t index = 0; index < functions.size(); ++index) {
    const auto& function = functions[index]->Cast<BoundWindowExpression>();
    const WindowReach::Kind kind = reachOf(context, function).kind;
    if (kind == WindowReach::Kind::Other) return 0;
    if (kind == WindowReach::Kind::Total) continue;
    if (!ordered) ordered = &function;
    if (!function.KeysAreCompatible(*ordered)) {
      count = std::min(count, index);
    } else if (index > count) {
      // Functions of one window must meet its ties in one order.
      return 0;
    }
  }
  return count;
}

void splitWindow(Cutter& cutter, LogicalWindow& window, idx_t count) {
  auto lower = make_uniq<LogicalWindow>(cutter.newTableIndex());
  const idx_t total = window.expressions.size();
  const auto boundary = window.expressions.begin() + static_cast<ptrdiff_t>(count);
  std::move(window.expressions.begin(), boundary, std::back_inserter(lower->expressions));
  window.expressions.erase(window.expressions.begin(), boundary);
  const idx_t formerIndex = std::exchange(window.window_index, cutter.newTableIndex());
  vector<ColumnBinding> moved = LogicalOperator::GenerateColumnBindings(lower->window_index, count);
  std::ranges::copy(LogicalOperator::GenerateColumnBindings(window.window_index, total - count),
                    std::back_inserter(moved));
  insertAbove(window.children[0], std::move(lower));
  cutter.rebind(LogicalOperator::GenerateColumnBindings(formerIndex, total), moved);
}

Spread concatenate(Cutter& cutter, LogicalOperator& op, const std::vector<Flow>& sides) {
  Flow result{{}, std::min(Order::AsRead, std::max(sides[0].order, sides[1].order))};
  bool isReady = true;
  for (idx_t side = 0; side < sides.size(); ++side) {
    const Flow flow = spreadEvenIfSmall(*op.children[side], sides[side]);
    // Rows that come from no input would be made again by every task of the other side.
    if (flow.isSingle()) {
      cutter.cut(op.children[side], flow);
      isReady = false;
    }
    std::ranges::copy(flow.branches, std::back_inserter(result.branches));
  }
  return isReady ? Spread(result) : std::nullopt;
}

}  // namespace

Spread spreadDistinct(Cutter& cutter, LogicalOperator& op) {
  const auto& distinct = op.Cast<duckdb::LogicalDistinct>();
  Plan& child = op.children[0];
  Spread flow = cutter.visit(child);
  if (!flow) return flow;
  if (Spread grouped = flow->groupedBy(distinct.distinct_targets)) return unordered(*grouped);
  auto partial = make_uniq<duckdb::LogicalDistinct>(copyOf(distinct.distinct_targets), distinct.distinct_type);
  if (distinct.order_by) partial->order_by = distinct.order_by->Copy();
  cutter.graph().remarks(*partial).label = "partial distinct";
  insertAbove(child, std::move(partial));
  return cutter.cutAfterPartial(child, *flow, distinct.distinct_targets);
}

Spread spreadWindow(Cutter& cutter, Plan& slot) {
  auto& window = slot->Cast<LogicalWindow>();
  Plan& child = window.children[0];
  Spread flow = cutter.visit(child);
  if (!flow) return flow;
  Exprs& partitions = window.expressions[0]->Cast<duckdb::BoundWindowExpression>().partitions;
  if (window.expressions.size() == 1 && partitions.size() == 1 && scalarFunctionOf(*partitions[0]) == kTaskNumber) {
    // Each task has just its own partition, which DuckDB can then stream.
    partitions.clear();
    flow->isRepeatable = false;
    return flow;
  }
  // Its ranges are dealt out already, however small they turned out.
  if (Spread result; cutter.rangedWindows.contains(&window) && spreadUnpartitionedWindow(cutter, slot, *flow, result))
    return result;
  const auto [count, keys] = leadingWindows(window.expressions);
  if (!flow->isSingle() && count < window.expressions.size()) {
    splitWindow(cutter, window, count);
    return cutter.visit(slot);
  }
  if (!keys.empty() && !flow->isSingle()) {
    const Spread grouped = flow->groupedBy(keys);
    return grouped ? Spread(unordered(*grouped)) : cutter.cutByHash(child, *flow, keys);
  }
  const idx_t ranged = flow->isSingle() ? 0 : leadingRangedWindows(cutter.context().client(), window.expressions);
  if (ranged > 0 && ranged < window.expressions.size()) {
    splitWindow(cutter, window, ranged);
    return cutter.visit(slot);
  }
  if (Spread result; ranged > 0 && spreadUnpartitionedWindow(cutter, slot, *flow, result)) return result;
  flow = cutter.gather(child, *flow);
  if (!flow) return flow;
  if (const Input* rows = Input::from(*child); rows && rows->isGathered) {
    const string what = "a window with no PARTITION BY gathered " + formatBytes(rows->weight()) + " in one task";
    cutter.graph().remarks(window).decision = what;
    if (rows->weight() > kModestWindowBytes)
      cutter.graph().remarks(window).fallback = Fallback{"UNPARTITIONED_WINDOW", what};
  }
  flow->isRepeatable = false;
  return flow;
}

Spread spreadSetOperation(Cutter& cutter, LogicalOperator& op) {
  const auto& operation = op.Cast<duckdb::LogicalSetOperation>();
  Spread left = cutter.visit(op.children[0]);
  Spread right = cutter.visit(op.children[1]);
  if (!left || !right) return std::nullopt;
  const bool isUnionAll = op.type == Op::LOGICAL_UNION && operation.setop_all;
  if (left->isSingle() && right->isSingle()) {
    left->share(*right);
    left->order = std::min(Order::AsRead, std::max(left->order, right->order));
    return isUnionAll ? *left : unordered(*left);
  }
  if (isUnionAll) return concatenate(cutter, op, {*left, *right});

  const Exprs leftColumns = columnsOf(*op.children[0]);
  const Exprs rightColumns = columnsOf(*op.children[1]);
  left = spreadEvenIfSmall(*op.children[0], *left);
  right = spreadEvenIfSmall(*op.children[1], *right);
  const auto leftKeys = left->hashKeysAmong(leftColumns);
  if (!leftKeys || leftKeys != right->hashKeysAmong(rightColumns) ||
      left->partitionCount() != right->partitionCount()) {
    const uint32_t partitions = cutter.partitionsFor(op);
    cutter.cut(op.children[0], *left, Destination::hash(leftColumns, partitions));
    return cutter.cut(op.children[1], *right, Destination::hash(rightColumns, partitions));
  }
  std::ranges::copy(right->branches[0].drivers, std::back_inserter(left->branches[0].drivers));
  left->share(*right);
  left->projectKeys(leftColumns, operation.table_index);
  return unordered(*left);
}

}  // namespace bobbin
