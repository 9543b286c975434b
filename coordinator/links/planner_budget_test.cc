#include "coordinator/links/planner_budget.h"

#include <gmock/gmock.h>

namespace bobbin {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr uint64_t kTemplateMiB = 100;

/// Planners are numbered from 0, and each has the template's pages besides its own.
std::vector<PlannerId> overBudget(const std::vector<uint64_t>& ownMiB, uint64_t budgetMiB) {
  std::map<PlannerId, uint64_t> resident;
  for (const uint64_t own : ownMiB) resident.emplace(resident.size(), (kTemplateMiB + own) * kMiB);
  return plannersOverBudget(resident, kTemplateMiB * kMiB, budgetMiB * kMiB);
}

TEST(PlannerBudget, CountsTheTemplateOnce) {
  EXPECT_THAT(overBudget({100, 200, 100}, 500), IsEmpty());
  EXPECT_THAT(overBudget({100, 200, 100}, 499), ElementsAre(1));
}

TEST(PlannerBudget, EndsTheLargestUntilTheRestFit) {
  EXPECT_THAT(overBudget({300, 100, 400, 200}, 400), ElementsAre(2, 0));
}

TEST(PlannerBudget, SparesModestPlannersHoweverMany) {
  std::vector<uint64_t> own(200, 10);
  EXPECT_THAT(overBudget(own, 256), IsEmpty());
  own[7] = 90;
  EXPECT_THAT(overBudget(own, 256), ElementsAre(7));
}

TEST(PlannerBudget, APlannerThatHasJustGoneCountsForNothing) {
  EXPECT_THAT(plannersOverBudget({{0, 0}, {1, 200 * kMiB}}, 100 * kMiB, 200 * kMiB), IsEmpty());
}

}  // namespace
}  // namespace bobbin
