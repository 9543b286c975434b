#pragma once

#include "planner/cut/cutter.h"

// The mark of `x IN (subquery)` depends on whether the whole subquery has a NULL, or any row, which one partition of it
// cannot tell. So each task of a shuffled mark join also reads the build side's null summary: a few of its rows, some
// with a NULL key and some with another, if it has them. They add no match, since a mark ignores repeats.
namespace bobbin {

/// Whether this is an uncorrelated mark join on one equality.
bool needsNullSummary(const LogicalOperator& join);
/// Starts the block that picks the summary from the build side, which must be a measured exchange. True once it has
/// run.
bool computeNullSummary(Cutter& cutter, LogicalOperator& join);
/// Adds the summary to the build side, and returns its flow, which every task must share.
Flow addNullSummary(Cutter& cutter, LogicalOperator& join);

}  // namespace bobbin
