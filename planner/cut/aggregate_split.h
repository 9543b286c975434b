#pragma once

#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "engine/duck.h"

namespace bobbin {

/// One aggregate computed in two phases.
struct AggregateSplit {
  /// The first phase of each, in the order of the bindings that `finals` refer to.
  Exprs partials;
  Exprs finals;
};

/// Nothing unless every function has a partial form. DISTINCT is kept in the partials, which is right only if equal
/// arguments meet in one task.
std::optional<AggregateSplit> splitAggregates(ClientContext& context, const LogicalAggregate& aggregate,
                                              idx_t partialIndex);

/// Binds a built-in aggregate function; null if it does not take these arguments.
Expr bindAggregate(ClientContext& context, const string& name, Exprs arguments, Expr filter = nullptr);

}  // namespace bobbin
