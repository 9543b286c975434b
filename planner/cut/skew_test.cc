// The plans for hot keys, with a stand-in for the cluster that reports the sizes which a test asks for.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>

#include "planner/planner_session.h"

namespace bobbin {
namespace {

using testing::Each;
using testing::Gt;
using testing::HasSubstr;
using testing::Not;

constexpr BlockId kBuild = 0;
constexpr BlockId kProbe = 1;
constexpr uint32_t kHotPartition = 5;

/// In the hot blocks, one partition holds nearly everything.
class HotCluster : public Cluster {
 public:
  void submit(BlockSpec block, const BlockOutput& estimate) override {
    BlockOutput output = estimate;
    if (hot.contains(block.id)) {
      const uint64_t total = output.taskBytes[0] * output.taskBytes.size();
      std::ranges::fill(output.partitionBytes, 1);
      output.partitionBytes.at(kHotPartition) = total;
    }
    outputs_[block.id] = output;
    blocks.push_back(std::move(block));
  }
  BlockOutput await(BlockId block) override { return outputs_.at(block); }
  void registerStaging(const StagingDirectory&) override {}
  bool isDryRun() const override { return true; }

  std::set<BlockId> hot;
  std::vector<BlockSpec> blocks;

 private:
  std::map<BlockId, BlockOutput> outputs_;
};

/// A build side of 8 MB, which is 56 MB as a hash table, and a probe side of twice that, in 8 tasks each.
std::vector<BlockSpec> planJoin(const string& select, const string& kind, std::set<BlockId> hot, uint64_t memory,
                                const string& rest = "") {
  HotCluster cluster;
  cluster.hot = std::move(hot);
  Engine engine;
  engine.start({}, testing::TempDir(), {.memory = kGiB});
  PlannerSession session(engine, cluster);
  const string sql =
      fmt::format("SELECT {} FROM range(2000000) a(x) {} JOIN range(1000000) b(y) ON x = y {}", select, kind, rest);
  session.parse("job", {.sql = sql, .settings = {{"broadcast_threshold", "0"}}});
  session.run({{.slots = 8, .containerMemory = memory}});
  return cluster.blocks;
}

/// For each pair of a probe producer and a build producer, how many tasks read the hot partition of both.
std::vector<int> timesPaired(const std::vector<BlockSpec>& blocks) {
  const size_t buildTasks = blocks[kBuild].tasks.size();
  std::vector<int> counts(blocks[kProbe].tasks.size() * buildTasks);
  for (const TaskSpec& task : blocks.at(2).tasks) {
    const ExchangeRead& probe = task.reads.at(0);
    const ExchangeRead& build = task.reads.at(1);
    if (!probe.partitions.contains(kHotPartition)) continue;
    for (uint32_t left = probe.producers.begin; left < probe.producers.end; ++left) {
      for (uint32_t right = build.producers.begin; right < build.producers.end; ++right)
        ++counts.at(left * buildTasks + right);
    }
  }
  return counts;
}

/// Into how many shares the reader divides the hot partition of a block.
size_t sharesOf(BlockId block, const BlockSpec& reader) {
  std::set<uint32_t> starts;
  for (const TaskSpec& task : reader.tasks) {
    for (const ExchangeRead& read : task.reads) {
      if (read.block == block && read.partitions.contains(kHotPartition)) starts.insert(read.producers.begin);
    }
  }
  return starts.size();
}

TEST(Skew, AnInnerJoinPairsEachShareOfOneSideWithEachOfTheOtherOnce) {
  const std::vector<BlockSpec> blocks = planJoin("x, y", "INNER", {kBuild, kProbe}, 4 * kGiB);
  EXPECT_THAT(sharesOf(kBuild, blocks.at(2)), Gt(1U));
  EXPECT_THAT(sharesOf(kProbe, blocks.at(2)), Gt(1U));
  EXPECT_THAT(timesPaired(blocks), Each(1));
}

TEST(Skew, AnOuterJoinDividesOnlyTheSideThatItKeeps) {
  const BlockSpec left = planJoin("x, y", "LEFT", {kBuild, kProbe}, 4 * kGiB).at(2);
  EXPECT_EQ(sharesOf(kBuild, left), 1U);
  EXPECT_THAT(sharesOf(kProbe, left), Gt(1U));
  const BlockSpec right = planJoin("x, y", "RIGHT", {kBuild, kProbe}, 4 * kGiB).at(2);
  EXPECT_THAT(sharesOf(kBuild, right), Gt(1U));
  EXPECT_EQ(sharesOf(kProbe, right), 1U);
}

TEST(Skew, AJoinThatIsSplitIsNoLongerPartitionedOnItsKey) {
  EXPECT_EQ(planJoin("y, count(*)", "INNER", {}, 4 * kGiB, "GROUP BY y").size(), 3U);
  EXPECT_EQ(planJoin("y, count(*)", "INNER", {kBuild}, 4 * kGiB, "GROUP BY y").size(), 4U);
}

TEST(Skew, ALeftJoinSwapsItsSidesOnlyForAKeyThatWouldNotFit) {
  EXPECT_THAT(planJoin("x, y", "LEFT", {kBuild}, 4 * kGiB).back().description.operators, HasSubstr("left join"));
  EXPECT_EQ(planJoin("x, y", "LEFT", {kBuild}, 256 * kMiB).back().description.operators,
            "read block 0 → shuffled right join (read block 1)");
}

TEST(Skew, AFullJoinWithTwoSuchSidesBecomesARightJoinAndAnAntiJoin) {
  const string operators = planJoin("x, y", "FULL", {kBuild, kProbe}, 256 * kMiB).back().description.operators;
  EXPECT_THAT(operators, HasSubstr("right join"));
  EXPECT_THAT(operators, HasSubstr("anti join"));
  EXPECT_THAT(operators, Not(HasSubstr("full join")));
}

}  // namespace
}  // namespace bobbin
