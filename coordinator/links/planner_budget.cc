#include "coordinator/links/planner_budget.h"

#include <algorithm>

namespace bobbin {

std::vector<PlannerId> plannersOverBudget(const std::map<PlannerId, uint64_t>& resident, uint64_t templateBytes,
                                          uint64_t budget) {
  uint64_t total = templateBytes;
  std::vector<std::pair<uint64_t, PlannerId>> bySize;
  for (const auto& [id, bytes] : resident) {
    const uint64_t own = bytes - std::min(bytes, templateBytes);
    total += own;
    bySize.emplace_back(own, id);
  }
  std::ranges::sort(bySize, std::greater());

  std::vector<PlannerId> over;
  for (const auto& [own, id] : bySize) {
    if (total <= budget || own <= kModestPlannerBytes) break;
    over.push_back(id);
    total -= own;
  }
  return over;
}

}  // namespace bobbin
