#include "tests/simulator/simulation.h"

#include <gmock/gmock.h>

#include "common/log.h"

namespace bobbin::sim {
namespace {

constexpr uint64_t kSeeds = 500;

class SimulationTest : public testing::Test {
 protected:
  SimulationTest() { log::mute(); }

  static std::vector<std::string> violationsWithout(Mutation mutation) {
    std::vector<std::string> violations;
    for (uint64_t seed = 0; seed < kSeeds; ++seed) violations.push_back(simulate(seed, mutation).violation);
    return violations;
  }
};

TEST_F(SimulationTest, EveryJobEndsRightAndLeavesNothing) {
  uint64_t succeeded = 0;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    Outcome outcome = simulate(seed);
    EXPECT_EQ(outcome.violation, "") << "replay it with: ./bazelw run //tests/simulator -- --replay " << seed;
    succeeded += outcome.endings["SUCCEEDED"];
  }
  EXPECT_GT(succeeded, 2 * kSeeds);
}

TEST_F(SimulationTest, ASeedReplaysExactly) {
  for (uint64_t seed = 0; seed < 20; ++seed) EXPECT_EQ(simulate(seed).trace, simulate(seed).trace);
}

TEST_F(SimulationTest, FindsMixedOutputsWithoutFingerprints) {
  EXPECT_THAT(violationsWithout(Mutation::NoFingerprints), testing::Contains(testing::HasSubstr("are mixed")));
}

TEST_F(SimulationTest, FindsRepeatedOutputsWithoutDeduplication) {
  EXPECT_THAT(violationsWithout(Mutation::NoDeduplication), testing::Contains(testing::HasSubstr("delivered twice")));
}

TEST_F(SimulationTest, RunsALargeShuffle) { EXPECT_NO_THROW(simulateAtScale(50, 2000, 100)); }

}  // namespace
}  // namespace bobbin::sim
