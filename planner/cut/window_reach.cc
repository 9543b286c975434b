#include "planner/cut/window_reach.h"

#include <set>

#include "duckdb/planner/expression/bound_aggregate_expression.hpp"
#include "duckdb/planner/expression/bound_constant_expression.hpp"
#include "engine/partial_aggregates.h"
#include "planner/cut/aggregate_split.h"

namespace bobbin {

using duckdb::BoundWindowExpression;
using duckdb::WindowBoundary;

namespace {

/// Nothing unless it is a constant, and small enough to copy that many rows.
std::optional<uint64_t> rowCountIn(const Expression& expression) {
  constexpr int64_t kMostNeighbours = 100'000;
  if (expression.type != ExpressionType::VALUE_CONSTANT) return std::nullopt;
  Value count = expression.Cast<duckdb::BoundConstantExpression>().value;
  if (count.IsNull() || !count.DefaultTryCastAs(LogicalType::BIGINT)) return std::nullopt;
  const int64_t rows = duckdb::BigIntValue::Get(count);
  return rows >= 0 && rows <= kMostNeighbours ? std::optional<uint64_t>(rows) : std::nullopt;
}

WindowReach neighboursInFrame(const BoundWindowExpression& window) {
  WindowReach reach{WindowReach::Kind::Neighbours};
  for (const auto& [bound, offset] : {std::pair(window.start, &window.start_expr), {window.end, &window.end_expr}}) {
    if (bound == WindowBoundary::CURRENT_ROW_ROWS) continue;
    const bool precedes = bound == WindowBoundary::EXPR_PRECEDING_ROWS;
    if (!precedes && bound != WindowBoundary::EXPR_FOLLOWING_ROWS) return {};
    const std::optional<uint64_t> rows = rowCountIn(**offset);
    if (!rows) return {};
    uint64_t& side = precedes ? reach.before : reach.after;
    side = std::max(side, *rows);
  }
  return reach;
}

WindowReach reachOfAggregate(ClientContext& context, const BoundWindowExpression& window) {
  using enum WindowReach::Kind;
  if (window.start != WindowBoundary::UNBOUNDED_PRECEDING) return neighboursInFrame(window);
  if (window.distinct || !window.arg_orders.empty()) return {};
  static const std::set<string> kRunning = {"count", "count_star", "sum", "sum_no_overflow", "min", "max"};
  const bool endsWithPeers = window.end == WindowBoundary::CURRENT_ROW_RANGE;
  if (window.end == WindowBoundary::UNBOUNDED_FOLLOWING || (endsWithPeers && window.orders.empty())) {
    const Exprs call = listOf(plainAggregateOf(window));
    return !picksByRowOrder(call[0]) && splitAggregates(context, call, 0) ? WindowReach{Total} : WindowReach{};
  }
  const bool isPlain = !window.return_type.IsNested() && window.return_type.id() != LogicalTypeId::VARCHAR;
  const bool endsHere = endsWithPeers || window.end == WindowBoundary::CURRENT_ROW_ROWS;
  return endsHere && isPlain && kRunning.contains(window.aggregate->name) ? WindowReach{Running} : WindowReach{};
}

WindowReach reachInOrder(ClientContext& context, const BoundWindowExpression& window) {
  using enum WindowReach::Kind;
  switch (window.type) {
    case ExpressionType::WINDOW_AGGREGATE:
      return reachOfAggregate(context, window);
    case ExpressionType::WINDOW_FIRST_VALUE:
    case ExpressionType::WINDOW_LAST_VALUE:
    case ExpressionType::WINDOW_NTH_VALUE:
      return neighboursInFrame(window);
    case ExpressionType::WINDOW_LAG:
    case ExpressionType::WINDOW_LEAD: {
      const std::optional<uint64_t> rows = window.offset_expr ? rowCountIn(*window.offset_expr) : 1;
      if (!rows || window.ignore_nulls || !window.arg_orders.empty()) return {};
      return window.type == ExpressionType::WINDOW_LAG ? WindowReach{Neighbours, *rows}
                                                       : WindowReach{Neighbours, 0, *rows};
    }
    case ExpressionType::WINDOW_NTILE:
      return rowCountIn(*window.children[0]) > 0 && window.arg_orders.empty() ? WindowReach{Running} : WindowReach{};
    case ExpressionType::WINDOW_ROW_NUMBER:
    case ExpressionType::WINDOW_RANK:
    case ExpressionType::WINDOW_RANK_DENSE:
    case ExpressionType::WINDOW_PERCENT_RANK:
    case ExpressionType::WINDOW_CUME_DIST:
      return window.arg_orders.empty() ? WindowReach{Running} : WindowReach{};
    default:
      return {};
  }
}

}  // namespace

WindowReach reachOf(ClientContext& context, const BoundWindowExpression& window) {
  if (window.IsVolatile() || !window.partitions.empty() || window.exclude_clause != duckdb::WindowExcludeMode::NO_OTHER)
    return {};
  const WindowReach reach = reachInOrder(context, window);
  return window.orders.empty() && reach.kind != WindowReach::Kind::Total ? WindowReach{} : reach;
}

Expr plainAggregateOf(const BoundWindowExpression& window) {
  return make_uniq<duckdb::BoundAggregateExpression>(
      *window.aggregate, copyOf(window.children), window.filter_expr ? window.filter_expr->Copy() : nullptr,
      window.bind_info ? window.bind_info->Copy() : nullptr, duckdb::AggregateType::NON_DISTINCT);
}

unique_ptr<BoundWindowExpression> windowOf(const Expression& aggregate, WindowBoundary end) {
  const auto& call = aggregate.Cast<duckdb::BoundAggregateExpression>();
  auto window = make_uniq<BoundWindowExpression>(ExpressionType::WINDOW_AGGREGATE, call.return_type,
                                                 make_uniq<duckdb::AggregateFunction>(call.function),
                                                 call.bind_info ? call.bind_info->Copy() : nullptr);
  window->children = copyOf(call.children);
  window->filter_expr = call.filter ? call.filter->Copy() : nullptr;
  window->start = WindowBoundary::UNBOUNDED_PRECEDING;
  window->end = end;
  return window;
}

}  // namespace bobbin
