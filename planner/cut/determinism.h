#pragma once

#include "engine/duck.h"

namespace bobbin {

/// Whether the plan gives the same rows whenever its inputs hold the same rows, in whatever order threads deliver them.
/// The order of the output and the rounding of float sums do not count. False where that cannot be told from the plan,
/// as for a LIMIT, which may cut through a tie. The plan may be a statement's, or a block's with its `Input` leaves.
bool isDeterministic(ClientContext& context, LogicalOperator& plan);

}  // namespace bobbin
