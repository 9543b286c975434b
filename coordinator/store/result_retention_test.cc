#include "coordinator/store/result_retention.h"

#include <gmock/gmock.h>

namespace bobbin {
namespace {

using testing::IsEmpty;
using testing::UnorderedElementsAre;

/// Results of these sizes, oldest first. Each ended at its place in the list.
std::vector<KeptResult> resultsOf(const std::vector<uint64_t>& sizes) {
  std::vector<KeptResult> results;
  for (const uint64_t bytes : sizes) results.push_back({"job", bytes, std::ssize(results)});
  return results;
}

std::vector<WallMicros> placesOf(const std::vector<KeptResult>& results) {
  std::vector<WallMicros> places;
  for (const KeptResult& result : results) places.push_back(result.endedAt);
  return places;
}

std::vector<WallMicros> goingFrom(const std::vector<uint64_t>& sizes, uint64_t budget) {
  return placesOf(resultsOverBudget(resultsOf(sizes), budget));
}

TEST(ResultRetention, KeepsAllThatFit) { EXPECT_THAT(goingFrom({10, 60, 30}, 100), IsEmpty()); }

TEST(ResultRetention, OneOverTheBudgetGoesAlone) { EXPECT_THAT(goingFrom({5, 90, 101}, 100), UnorderedElementsAre(2)); }

TEST(ResultRetention, OneJustUnderTheBudgetEvictsNoSmallOnes) {
  EXPECT_THAT(goingFrom({5, 5, 5, 99}, 100), UnorderedElementsAre(3));
}

TEST(ResultRetention, AmongLikeSizesTheOldestGo) {
  EXPECT_THAT(goingFrom({1, 39, 41, 40, 42}, 100), UnorderedElementsAre(1, 2));
}

TEST(ResultRetention, NoneGoesThatWouldStillFit) {
  EXPECT_THAT(goingFrom({40, 50, 25, 25, 5}, 100), UnorderedElementsAre(1));
}

TEST(ResultRetention, RoomIsMadeOnlyAtTheCostOfLikeOrLargerResults) {
  const std::vector<KeptResult> kept = resultsOf({5, 5, 5, 30, 30});
  EXPECT_THAT(placesOf(resultsToMakeRoom(kept, 10, 30)), UnorderedElementsAre(3));
  EXPECT_THAT(resultsToMakeRoom(kept, 10, 50), IsEmpty());
}

TEST(ResultRetention, NoneGoesInVain) { EXPECT_THAT(resultsToMakeRoom(resultsOf({5, 30}), 36, 0), IsEmpty()); }

}  // namespace
}  // namespace bobbin
