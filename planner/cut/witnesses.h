#pragma once

#include "planner/cut/cutter.h"

// The mark of `x IN (subquery)` depends on whether the whole subquery has a NULL, or any row, which one partition of it
// cannot tell. So each task of a shuffled mark join also reads a few witnesses: rows of the build side with a NULL key
// and with another. They add no match, since a mark ignores repeats.
namespace bobbin {

/// Whether this is an uncorrelated mark join on one equality.
bool needsWitnesses(const LogicalOperator& join);
/// Starts the block that picks them from the build side, which must be a measured exchange. True once it has run.
bool findWitnesses(Cutter& cutter, LogicalOperator& join);
/// Adds them to the build side, and returns their flow, which every task must share.
Flow addWitnesses(Cutter& cutter, LogicalOperator& join);

}  // namespace bobbin
