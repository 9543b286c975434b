#pragma once

#include "engine/partial_aggregates.h"

namespace bobbin {

/// One aggregate computed in two phases.
struct AggregateSplit {
  /// The first phase of each, in the order of the bindings that `finals` refer to.
  Exprs partials;
  Exprs finals;
};

/// Nothing unless every function has a partial form. DISTINCT is kept in the partials, which is right only if equal
/// arguments meet in one task.
std::optional<AggregateSplit> splitAggregates(ClientContext& context, const Exprs& calls, idx_t partialIndex);

/// Binds a built-in function; null if it does not take these arguments.
Expr bindAggregate(ClientContext& context, const string& name, Exprs arguments, Expr filter = nullptr);

/// `filter AND condition`, for a call's filter, which may be null.
Expr narrowFilter(Expr filter, Expr condition);

}  // namespace bobbin
