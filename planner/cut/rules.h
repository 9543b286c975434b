#pragma once

#include "planner/cut/cutter.h"

// How each kind of operator spreads. A rule is called again on every pass, until it returns a flow.
namespace bobbin {

Spread spreadJoin(Cutter& cutter, Plan& slot);

Spread spreadAggregate(Cutter& cutter, Plan& slot);

Spread spreadSort(Cutter& cutter, LogicalOperator& sort);
Spread spreadTopN(Cutter& cutter, LogicalOperator& topN);

Spread spreadLimit(Cutter& cutter, LogicalOperator& limit);

Spread spreadDistinct(Cutter& cutter, LogicalOperator& distinct);
Spread spreadWindow(Cutter& cutter, Plan& slot);
Spread spreadSetOperation(Cutter& cutter, LogicalOperator& operation);
Spread spreadCopy(Cutter& cutter, Plan& slot);

Spread spreadCte(Cutter& cutter, Plan& slot);
Spread spreadDelimJoin(Cutter& cutter, Plan& slot);
Spread spreadRecursion(Cutter& cutter, Plan& slot);

/// For a window whose functions have no PARTITION BY, and either all are totals or share one ORDER BY, with a reach
/// that is not `Other`. False if its rows are too few to be worth it.
bool spreadUnpartitionedWindow(Cutter& cutter, Plan& slot, const Flow& rows, Spread& result);

struct KeyRanges {
  /// 0 if the rows are so few that one task should sort them.
  uint32_t partitions = 0;
  vector<string> bounds;
};

/// Samples the keys of the operator's child, whose flow is given. Nothing while it waits for a block.
std::optional<KeyRanges> findRanges(Cutter& cutter, LogicalOperator& op, const Flow& flow,
                                    const vector<duckdb::BoundOrderByNode>& orders, uint32_t mostPartitions);
vector<duckdb::BoundOrderByNode> copyOfOrders(const vector<duckdb::BoundOrderByNode>& orders);

/// Whether any of the operator's own expressions is volatile.
bool hasVolatile(LogicalOperator& op);

/// The flow after an operator that reorders its rows.
inline Flow unordered(Flow flow) {
  flow.order = Order::None;
  flow.isRepeatable = false;
  return flow;
}

/// An exchange that is small enough for one task still has its partitions, for an operator that needs them.
inline Flow spreadEvenIfSmall(LogicalOperator& op, const Flow& flow) {
  Input* exchange = Input::from(op, Input::Kind::Exchange);
  return exchange && !exchange->blocks.empty() ? Flow::spread(*exchange) : flow;
}

}  // namespace bobbin
