#include "coordinator/core/size_summary.h"

#include <gmock/gmock.h>

namespace bobbin {
namespace {

TEST(SizeSummary, IsExactForFewPartitionsThatHoldRows) {
  std::vector<uint64_t> sizes(500);
  for (size_t index = 0; index < SizeSummary::kMostListed; ++index) sizes[index * 60] = 7 + index % 3;
  EXPECT_EQ(SizeSummary::of(sizes).estimate(500), sizes);
  EXPECT_THAT(SizeSummary::of({5, 0, 9}).estimate(3), testing::ElementsAre(5, 0, 9));
  EXPECT_THAT(SizeSummary::of({}).estimate(2), testing::ElementsAre(0, 0));
}

TEST(SizeSummary, KeepsAHotPartitionAmongMany) {
  std::vector<uint64_t> sizes(2000, 10);
  sizes[1234] = 1'000'000;
  const SizeSummary summary = SizeSummary::of(sizes);
  EXPECT_EQ(summary.largest.size(), SizeSummary::kMostListed);
  EXPECT_EQ(summary.estimate(2000), sizes);
}

TEST(SizeSummary, NeverMakesAPartitionWithRowsSeemEmpty) {
  std::vector<uint64_t> sizes(2000);
  std::fill_n(sizes.begin(), 20, 1);
  const std::vector<uint64_t> estimate = SizeSummary::of(sizes).estimate(2000);
  EXPECT_THAT(std::vector(estimate.begin(), estimate.begin() + 20), testing::Each(1));
}

}  // namespace
}  // namespace bobbin
