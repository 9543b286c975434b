#include "planner/planner_session.h"

#include <gmock/gmock.h>

#include "common/file.h"

namespace bobbin {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Gt;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

/// Takes each block's estimate for its output.
class Estimates : public Cluster {
 public:
  void submit(BlockSpec block, const BlockOutput& estimate) override {
    outputs_[block.id] = estimate;
    blocks.push_back(std::move(block));
  }
  BlockOutput await(BlockId block) override { return outputs_.at(block); }
  void registerStaging(const StagingDirectory&) override {}
  bool isDryRun() const override { return true; }

  std::vector<BlockSpec> blocks;

 private:
  std::map<BlockId, BlockOutput> outputs_;
};

class PlannerSessionTest : public testing::Test {
 protected:
  PlannerSessionTest() { startPlanner(); }

  void startPlanner() {
    session.reset();
    engine.emplace().start({}, testing::TempDir(), {.memory = kGiB});
    session.emplace(*engine, cluster);
  }

  StatementOutcome run(uint32_t index, bool isRepeat = false) {
    return session->run({{index, static_cast<BlockId>(cluster.blocks.size()), 0, 2, kGiB}, isRepeat});
  }

  StatementOutcome runJob(const string& sql) {
    session->parse("job", {.sql = sql});
    return run(0);
  }

  BlockId blockLastRead() const { return cluster.blocks.back().tasks.at(0).reads.at(0).block; }
  string digestOf(const string& query) { return runJob("CREATE OR REPLACE TABLE d AS " + query).inputsDigest; }

  /// Of each block of the query, with exchanges wherever there can be one.
  std::vector<bool> determinismOf(const string& query) {
    runJob("CREATE OR REPLACE TABLE t AS SELECT range AS a, range % 3 AS b FROM range(1000000)");
    const size_t first = cluster.blocks.size();
    session->parse("job", {.sql = query, .settings = {{"partitions", "2"}, {"broadcast_threshold", "0"}}});
    run(0);
    std::vector<bool> flags;
    for (const BlockSpec& block : std::span(cluster.blocks).subspan(first)) flags.push_back(block.isDeterministic);
    return flags;
  }

  Estimates cluster;
  std::optional<Engine> engine;
  std::optional<PlannerSession> session;
};

TEST_F(PlannerSessionTest, ALaterScriptReadsAnEarlierOnesTable) {
  const StatementOutcome made = runJob("CREATE TABLE t AS FROM range(10)");
  const StatementOutcome read = runJob("FROM t");
  EXPECT_THAT(made.tableBlocks, ElementsAre(blockLastRead()));
  EXPECT_EQ(read.tableBlocks, made.tableBlocks);
  EXPECT_TRUE(read.result);
  EXPECT_THAT(read.sessionChange, IsEmpty());
  EXPECT_THAT(runJob("DROP TABLE t").tableBlocks, IsEmpty());
}

TEST_F(PlannerSessionTest, ANewPlannerRestoresSeveralScriptsWithoutRunningThem) {
  const std::vector<string> scripts{"CREATE TABLE t AS FROM range(10)", "CREATE VIEW v AS FROM t"};
  const std::vector<StatementOutcome> outcomes{runJob(scripts[0]), runJob(scripts[1])};
  startPlanner();
  for (size_t index = 0; index < scripts.size(); ++index) {
    session->parse("earlier", {.sql = scripts[index]});
    session->restore({0, outcomes[index].sessionChange});
  }
  EXPECT_EQ(cluster.blocks.size(), 1U);
  runJob("FROM v");
  EXPECT_THAT(outcomes[0].tableBlocks, ElementsAre(blockLastRead()));
}

TEST_F(PlannerSessionTest, ASyntaxErrorAnywhereStopsTheScriptBeforeItsFirstStatement) {
  EXPECT_THROW(session->parse("job", {.sql = "CREATE TABLE t (a INT); SELEC 1"}), Error);
}

TEST_F(PlannerSessionTest, ARepeatRunsOnlyWhatChangesTheSession) {
  session->parse("job", {.sql = "CREATE TABLE t AS FROM range(10); COPY t TO 'out.csv'; FROM t"});
  const StatementOutcome table = run(0, true);
  EXPECT_EQ(run(1, true).tableBlocks, table.tableBlocks);
  EXPECT_FALSE(run(2, true).result);
  EXPECT_EQ(cluster.blocks.size(), 1U);
}

TEST_F(PlannerSessionTest, TheDigestFollowsTheFilesThatAreRead) {
  const fs::path directory = testing::TempDir();
  replaceFile(directory / "digest-1.csv", "a\n1\n");
  const string first = digestOf("FROM 'digest-*.csv'");
  EXPECT_EQ(digestOf("FROM 'digest-*.csv'"), first);
  replaceFile(directory / "digest-1.csv", "a\n22\n");
  const string changed = digestOf("FROM 'digest-*.csv'");
  replaceFile(directory / "digest-2.csv", "a\n3\n");
  EXPECT_EQ(std::set({first, changed, digestOf("FROM 'digest-*.csv'")}).size(), 3U);
}

TEST_F(PlannerSessionTest, AStatementThatLeavesSomethingToChanceHasNoDigest) {
  runJob("CREATE TABLE t AS SELECT range AS a, range % 3 AS b FROM range(10)");
  for (const char* query :
       {"SELECT b, sum(a / 7), avg(a), min(a), count(DISTINCT a), median(a) FROM t GROUP BY b",
        "SELECT DISTINCT b FROM t JOIN t u USING (b)", "FROM t WHERE a > (SELECT b FROM t WHERE a = 4)",
        "SELECT rank() OVER (ORDER BY b), sum(a) OVER (ORDER BY b) FROM t",
        "SELECT if(a < 0, error('negative'), a), now(), list_transform([a], x -> x + 1) FROM t"}) {
    EXPECT_EQ(digestOf(query), kDigestOfNoInputs) << query;
  }
  for (const char* query :
       {"SELECT a + random() FROM t", "SELECT list_transform([a], x -> x + random()) FROM t", "FROM t LIMIT 3",
        "FROM t USING SAMPLE 3", "SELECT first(a), count(*) FROM t", "SELECT list(a) FROM t GROUP BY b",
        "SELECT DISTINCT ON (b) a FROM t", "SELECT row_number() OVER (ORDER BY b) FROM t",
        "SELECT sum(a) OVER (ORDER BY b ROWS 1 PRECEDING) FROM t", "FROM glob('*')"}) {
    EXPECT_EQ(digestOf(query), "") << query;
  }
}

TEST_F(PlannerSessionTest, BlocksOfAStatementThatLeavesNothingToChanceAreDeterministic) {
  for (const char* query :
       {"SELECT b, avg(a / 7), count(DISTINCT a), count(*) FROM t GROUP BY b ORDER BY b",
        "FROM t WHERE a > (SELECT b FROM t WHERE a = 4)", "FROM t WHERE a NOT IN (SELECT nullif(b, 1) FROM t)"}) {
    EXPECT_THAT(determinismOf(query), AllOf(SizeIs(Gt(1)), Each(true))) << query;
  }
}

TEST_F(PlannerSessionTest, OfOtherStatementsOnlyTheBlocksThatChooseAreNot) {
  EXPECT_THAT(determinismOf("SELECT b, avg(a), count(*), random() FROM t GROUP BY b"), ElementsAre(true, false));
  EXPECT_THAT(determinismOf("SELECT b, avg(a + random()) FROM t GROUP BY b"), ElementsAre(false, true));
  EXPECT_THAT(determinismOf("SELECT row_number() OVER (PARTITION BY b) FROM t"), ElementsAre(true, false));
  for (const char* query :
       {"FROM t ORDER BY b LIMIT 3", "SELECT b, arg_max(a, a % 2) FROM t GROUP BY b", "FROM t USING SAMPLE 10%",
        "SELECT DISTINCT ON (b) a FROM t", "SELECT DISTINCT a::VARCHAR COLLATE nocase FROM t"}) {
    EXPECT_THAT(determinismOf(query), AllOf(Not(IsEmpty()), Each(false))) << query;
  }
}

TEST_F(PlannerSessionTest, ARandomDefaultIsLeftToChance) {
  runJob("CREATE TABLE t (a INT, b DOUBLE DEFAULT random())");
  EXPECT_EQ(runJob("INSERT INTO t (a) VALUES (1)").inputsDigest, "");
  EXPECT_FALSE(cluster.blocks.back().isDeterministic);
}

}  // namespace
}  // namespace bobbin
