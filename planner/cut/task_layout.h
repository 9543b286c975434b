#pragma once

#include "planner/cut/flow.h"

namespace bobbin {

/// Deals a flow out to tasks, in the order of its rows. There is always at least one. What it decided from measured
/// sizes is added to `decisions`.
std::vector<TaskSpec> layOutTasks(const CutContext& context, const Flow& flow, std::vector<string>& decisions);

/// How many partitions an exchange gets whose block reads `weight` bytes. Readers join small ones back together.
uint32_t partitionCountFor(const CutContext& context, uint64_t weight);

}  // namespace bobbin
