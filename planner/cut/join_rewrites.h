#pragma once

#include "planner/cut/cutter.h"

// Other forms of a join that give the same rows, for when its build side would not fit in memory.
namespace bobbin {

/// Whether the join is made of comparisons that give the same answer each time. The rewrites are only for those.
bool isRewritable(const LogicalOperator& join);

/// Makes the probe side the build side, and visits the result. The join's type must have an inverse.
Spread swapSides(Cutter& cutter, Plan& slot);

/// Turns a full join of two exchanges into a right join, and the left rows that an anti join finds unmatched. Visits
/// the result.
Spread splitFullJoin(Cutter& cutter, Plan& slot);

/// For a join that only asks whether a row has a match: cuts off a block that drops the build side's repeats.
/// The build side must be a hashed exchange, and stays hashed as it was.
Spread dropBuildRepeats(Cutter& cutter, LogicalOperator& join);

}  // namespace bobbin
