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
