#pragma once

#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "planner/cut/cutter.h"

namespace bobbin {

/// Rewrites an aggregate that has DISTINCT calls as two that have none, so that each has a partial form. The new, lower
/// one groups by the arguments too, which removes repeats before rows move and spreads even a single group over all
/// tasks. Every function must have a partial form. False, with nothing changed, where the rewrite does not apply.
bool groupByDistinctArguments(Cutter& cutter, duckdb::LogicalAggregate& aggregate);

}  // namespace bobbin
