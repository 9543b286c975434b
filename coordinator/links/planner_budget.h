#pragma once

#include <map>

#include "common/units.h"
#include "coordinator/core/events.h"

namespace bobbin {

/// A planner with no more than this of its own is well-behaved, and `max_running_jobs` bounds how many there are.
constexpr uint64_t kModestPlannerBytes = 32 * kMiB;

/// The planners that must end for the rest to fit in `budget`, largest first, and never a modest one. Each one's
/// resident memory includes the template's, which they share and which counts once.
std::vector<PlannerId> plannersOverBudget(const std::map<PlannerId, uint64_t>& resident, uint64_t templateBytes,
                                          uint64_t budget);

}  // namespace bobbin
