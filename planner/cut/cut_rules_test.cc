// SQL in, block graph out. A dry run plans for four slots, with estimates in the place of measured sizes.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <set>

#include "duckdb.h"
#include "planner/planner.h"

namespace bobbin {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

using Blocks = std::vector<BlockSpec>;

const StringMap& neverBroadcast() {
  static const StringMap kSettings{{"broadcast_threshold", "0"}};
  return kSettings;
}

const StringMap& alwaysBroadcast() {
  static const StringMap kSettings{{"broadcast_threshold", "1GiB"}};
  return kSettings;
}

/// `a` and `b` are worth spreading and in no order, `small` is not worth it, and `sorted` is clustered on `id`.
constexpr const char* kMakeFiles = R"(
  SET threads = 1;
  COPY (SELECT hash(range) % 200000 AS id, range % 1000 AS k, hash(range + 1) % 1000 AS v FROM range(200000))
    TO 'a.parquet' (ROW_GROUP_SIZE 20480);
  COPY (SELECT hash(range + 7) % 200000 AS id, range % 10 AS w FROM range(150000))
    TO 'b.parquet' (ROW_GROUP_SIZE 20480);
  COPY (SELECT range::UBIGINT AS id, range % 3 AS w FROM range(100)) TO 'small.parquet';
  COPY (SELECT range AS id, hash(range) AS v FROM range(200000)) TO 'sorted.parquet' (ROW_GROUP_SIZE 20480);)";

class CutRules : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    std::filesystem::current_path(testing::TempDir());
    duckdb_database database = nullptr;
    duckdb_connection connection = nullptr;
    ASSERT_EQ(duckdb_open(nullptr, &database), DuckDBSuccess);
    ASSERT_EQ(duckdb_connect(database, &connection), DuckDBSuccess);
    EXPECT_EQ(duckdb_query(connection, kMakeFiles, nullptr), DuckDBSuccess);
    duckdb_disconnect(&connection);
    duckdb_close(&database);
  }

  /// The blocks of all statements, by id.
  static Blocks cut(const std::string& sql, const StringMap& settings = {}) {
    const JobSpec spec{.sql = sql, .workingDirectory = std::filesystem::current_path(), .settings = settings};
    Blocks blocks;
    for (const ExplainedStatement& statement : planDryRun(spec, {.slots = 4, .containerMemory = 4 * kGiB}))
      blocks.insert(blocks.end(), statement.blocks.begin(), statement.blocks.end());
    return blocks;
  }

  /// A line to a block: its number of tasks, its operators and its output.
  static std::vector<std::string> linesOf(const Blocks& blocks) {
    const std::string directory = std::filesystem::current_path().string() + "/";
    std::vector<std::string> lines;
    for (const BlockSpec& block : blocks) {
      const BlockDescription& about = block.description;
      std::string line = fmt::format("{} × {} ⇒ {}", block.tasks.size(), about.operators, about.output);
      if (const size_t at = line.find(directory); at != std::string::npos) line.erase(at, directory.size());
      if (about.fallback) line += " [" + about.fallback->code + "]";
      lines.push_back(line);
    }
    return lines;
  }

  static std::vector<std::string> graphOf(const std::string& sql, const StringMap& settings = {}) {
    return linesOf(cut(sql, settings));
  }

  /// How many of the reader's tasks fetch each partition of each of the writer's tasks: one number, if all agree.
  static std::set<int> timesRead(const BlockSpec& writer, const BlockSpec& reader) {
    std::vector<int> counts(writer.tasks.size() * writer.partitionCount);
    for (const TaskSpec& task : reader.tasks) {
      for (const ExchangeRead& read : task.reads) {
        if (read.block != writer.id) continue;
        for (uint32_t producer = read.producers.begin; producer < read.producers.end; ++producer) {
          for (uint32_t partition = read.partitions.begin; partition < read.partitions.end; ++partition)
            ++counts.at(producer * writer.partitionCount + partition);
        }
      }
    }
    return {counts.begin(), counts.end()};
  }
};

TEST_F(CutRules, AScanAndItsFilterAreOneBlock) {
  EXPECT_THAT(graphOf("SELECT v FROM 'a.parquet' WHERE k < 5"), ElementsAre("4 × scan a.parquet ⇒ result"));
}

TEST_F(CutRules, ASmallInputIsOneTaskWhateverIsDoneToIt) {
  EXPECT_THAT(graphOf("SELECT w, median(id) FROM 'small.parquet' GROUP BY w ORDER BY w"),
              ElementsAre("1 × scan small.parquet → aggregate → sort ⇒ result"));
}

TEST_F(CutRules, EveryTaskOfAJoinReadsASmallFileItself) {
  EXPECT_THAT(graphOf("SELECT k, w FROM 'a.parquet' JOIN 'small.parquet' USING (id)"),
              ElementsAre("4 × scan a.parquet → broadcast inner join (scan small.parquet) ⇒ result"));
}

TEST_F(CutRules, EveryTaskReadsAllOfABroadcastBuildSide) {
  const Blocks blocks = cut("SELECT k, w FROM 'a.parquet' JOIN 'b.parquet' USING (id)", alwaysBroadcast());
  ASSERT_THAT(linesOf(blocks), ElementsAre("4 × scan b.parquet ⇒ hash exchange on id; 16 partitions",
                                           "4 × scan a.parquet → broadcast inner join (read block 0) ⇒ result"));
  EXPECT_THAT(timesRead(blocks[0], blocks[1]), ElementsAre(4));
}

TEST_F(CutRules, EachTaskOfAShuffledJoinReadsTheSamePartitionsOfBothSides) {
  const Blocks blocks = cut("SELECT k, w FROM 'a.parquet' JOIN 'b.parquet' USING (id)", neverBroadcast());
  ASSERT_THAT(linesOf(blocks), ElementsAre("4 × scan b.parquet ⇒ hash exchange on id; 16 partitions",
                                           "4 × scan a.parquet ⇒ hash exchange on id; 16 partitions",
                                           "4 × read block 1 → shuffled inner join (read block 0) ⇒ result"));
  EXPECT_THAT(timesRead(blocks[0], blocks[2]), ElementsAre(1));
  EXPECT_THAT(timesRead(blocks[1], blocks[2]), ElementsAre(1));
  for (const TaskSpec& task : blocks[2].tasks) EXPECT_EQ(task.reads.at(0).partitions, task.reads.at(1).partitions);
}

TEST_F(CutRules, AFullJoinIsNeverBroadcast) {
  EXPECT_THAT(graphOf("SELECT k, w FROM 'a.parquet' FULL JOIN 'b.parquet' USING (id)", alwaysBroadcast()),
              ElementsAre("4 × scan b.parquet ⇒ hash exchange on id; 16 partitions",
                          "4 × scan a.parquet ⇒ hash exchange on id; 16 partitions",
                          "4 × read block 1 → shuffled full join (read block 0) ⇒ result"));
}

TEST_F(CutRules, FilesClusteredOnTheKeyAreJoinedWhereTheyLie) {
  EXPECT_THAT(graphOf("SELECT x.v, y.v FROM 'sorted.parquet' x JOIN 'sorted.parquet' y USING (id)"),
              ElementsAre("4 × scan sorted.parquet → in-place inner join (scan sorted.parquet) ⇒ result"));
}

TEST_F(CutRules, EveryTaskOfAShuffledMarkJoinReadsTheNullSummary) {
  const Blocks blocks = cut("SELECT id IN (SELECT id FROM 'b.parquet') FROM 'a.parquet'", neverBroadcast());
  ASSERT_THAT(linesOf(blocks),
              ElementsAre("4 × scan b.parquet ⇒ hash exchange on key 1; 16 partitions",
                          "4 × read block 0 → one NULL key and one other ⇒ unpartitioned exchange",
                          "4 × scan a.parquet ⇒ hash exchange on id; 16 partitions",
                          "4 × read block 2 → shuffled mark join (read block 0 → union (read block 1)) ⇒ result"));
  EXPECT_THAT(timesRead(blocks[0], blocks[3]), ElementsAre(1));
  EXPECT_THAT(timesRead(blocks[1], blocks[3]), ElementsAre(4));
}

TEST_F(CutRules, OnlyABuildSideThatDropsRowsFiltersTheProbeScan) {
  const std::string join = "SELECT v FROM 'a.parquet' JOIN 'small.parquet' USING (id)";
  const Blocks blocks = cut(join + " WHERE w = 1", neverBroadcast());
  EXPECT_THAT(blocks.at(1).description.decisions, Contains(HasSubstr("id filtered by the")));
  EXPECT_THAT(timesRead(blocks[0], blocks[1]), ElementsAre(4));
  EXPECT_THAT(cut(join, neverBroadcast()).at(1).description.decisions, ElementsAre());
}

TEST_F(CutRules, AnAggregateOnAnotherKeyThanItsJoinsTakesAnotherExchange) {
  EXPECT_THAT(graphOf("SELECT k, sum(v) FROM 'a.parquet' JOIN 'b.parquet' USING (id) GROUP BY k", neverBroadcast()),
              ElementsAre("4 × scan b.parquet ⇒ hash exchange on id; 16 partitions",
                          "4 × scan a.parquet ⇒ hash exchange on id; 16 partitions",
                          "4 × read block 1 → shuffled inner join (read block 0) → partial aggregate ⇒ hash exchange "
                          "on k; 16 partitions",
                          "4 × read block 2 → aggregate ⇒ result"));
}

TEST_F(CutRules, AnAggregateOnItsJoinsKeyTakesNone) {
  EXPECT_THAT(graphOf("SELECT id, sum(v) FROM 'a.parquet' JOIN 'b.parquet' USING (id) GROUP BY id", neverBroadcast()),
              ElementsAre("4 × scan b.parquet ⇒ hash exchange on id; 16 partitions",
                          "4 × scan a.parquet ⇒ hash exchange on id; 16 partitions",
                          "4 × read block 1 → shuffled inner join (read block 0) → aggregate ⇒ result"));
}

TEST_F(CutRules, AnAggregateIsPartialBeforeItsExchange) {
  const Blocks blocks = cut("SELECT k, avg(v) FROM 'a.parquet' GROUP BY k");
  ASSERT_THAT(linesOf(blocks), ElementsAre("4 × scan a.parquet → partial aggregate ⇒ hash exchange on k; 16 partitions",
                                           "4 × read block 0 → aggregate ⇒ result"));
  EXPECT_THAT(timesRead(blocks[0], blocks[1]), ElementsAre(1));
}

TEST_F(CutRules, AnAggregateWithNoGroupsIsMergedInOneTask) {
  EXPECT_THAT(graphOf("SELECT sum(v) FROM 'a.parquet'"),
              ElementsAre("4 × scan a.parquet → partial aggregate ⇒ unpartitioned exchange",
                          "1 × read block 0 → aggregate ⇒ result"));
}

TEST_F(CutRules, AnAggregateWithNoPartialFormShufflesItsRows) {
  EXPECT_THAT(
      graphOf("SELECT k, median(v) FROM 'a.parquet' GROUP BY k"),
      ElementsAre("4 × scan a.parquet ⇒ hash exchange on k; 16 partitions", "4 × read block 0 → aggregate ⇒ result"));
}

TEST_F(CutRules, FilesClusteredOnAGroupNeedNoExchange) {
  EXPECT_THAT(graphOf("SELECT id, sum(v) FROM 'sorted.parquet' GROUP BY id"),
              ElementsAre("4 × scan sorted.parquet → aggregate ⇒ result"));
}

TEST_F(CutRules, ADistinctCallIsGroupedByItsArgumentFirst) {
  EXPECT_THAT(graphOf("SELECT count(DISTINCT v) FROM 'a.parquet'"),
              ElementsAre("4 × scan a.parquet → partial aggregate ⇒ hash exchange on v; 16 partitions",
                          "1 × read block 0 → aggregate → aggregate ⇒ result"));
}

TEST_F(CutRules, GroupingSetsAreHashedOnTheirSetToo) {
  EXPECT_THAT(graphOf("SELECT k, v, count(*) FROM 'a.parquet' GROUP BY ROLLUP (k, v)"),
              ElementsAre("4 × scan a.parquet → partial aggregate ⇒ hash exchange on k, v, key 3; 16 partitions",
                          "4 × read block 0 → aggregate ⇒ result"));
}

TEST_F(CutRules, DistinctIsPartialBeforeItsExchange) {
  EXPECT_THAT(graphOf("SELECT DISTINCT k FROM 'a.parquet'"),
              ElementsAre("4 × scan a.parquet → partial distinct ⇒ hash exchange on k; 16 partitions",
                          "4 × read block 0 → distinct ⇒ result"));
}

TEST_F(CutRules, ASortOfParquetSamplesTheFile) {
  const Blocks blocks = cut("FROM 'a.parquet' ORDER BY v", {{"partitions", "4"}});
  ASSERT_THAT(linesOf(blocks), ElementsAre("4 × scan a.parquet ⇒ sample of the sort keys",
                                           "4 × scan a.parquet ⇒ range exchange on a.v; 4 partitions",
                                           "4 × read block 1 → sort ⇒ result"));
  EXPECT_TRUE(blocks[2].preserveOrder);
  for (uint32_t task = 0; task < 4; ++task) EXPECT_EQ(blocks[2].tasks[task].reads.at(0).partitions.begin, task);
}

TEST_F(CutRules, ASortOfComputedRowsStoresThemToSampleThem) {
  EXPECT_THAT(graphOf("SELECT hash(range) AS h FROM range(10000000) ORDER BY h"),
              ElementsAre("4 × series ⇒ unpartitioned exchange", "4 × read block 0 ⇒ sample of the sort keys",
                          "4 × read block 0 ⇒ range exchange on hash(\"range\".\"range\"); 16 partitions",
                          "4 × read block 2 → sort ⇒ result"));
}

TEST_F(CutRules, AModestSortRunsInOneTask) {
  EXPECT_THAT(graphOf("SELECT v FROM 'a.parquet' ORDER BY v"),
              ElementsAre("4 × scan a.parquet ⇒ unpartitioned exchange", "1 × read block 0 → sort ⇒ result"));
}

TEST_F(CutRules, EachTaskKeepsItsOwnTopN) {
  EXPECT_THAT(
      graphOf("FROM 'a.parquet' ORDER BY v LIMIT 5"),
      ElementsAre("4 × scan a.parquet → partial top n ⇒ unpartitioned exchange", "1 × read block 0 → top n ⇒ result"));
}

TEST_F(CutRules, EachTaskKeepsItsFirstRowsForALimitInOrder) {
  const Blocks blocks = cut("FROM 'a.parquet' WHERE v >= 1 LIMIT 5 OFFSET 2");
  ASSERT_THAT(linesOf(blocks), ElementsAre("4 × scan a.parquet → partial limit ⇒ unpartitioned exchange",
                                           "1 × read block 0 → limit ⇒ result"));
  EXPECT_TRUE(blocks[0].preserveOrder);
}

TEST_F(CutRules, ALimitOverManyTasksRunsTheFirstAndChecksThatItIsEnough) {
  const Blocks blocks = cut("FROM 'a.parquet' WHERE v >= 1 LIMIT 5 OFFSET 2", {{"fragment_size", "1KiB"}});
  ASSERT_THAT(linesOf(blocks), ElementsAre("1 × scan a.parquet → partial limit ⇒ unpartitioned exchange",
                                           "1 × read block 0 → check for enough rows ⇒ values for the script",
                                           "1 × read block 0 → limit ⇒ result"));
  EXPECT_TRUE(blocks[0].preserveOrder);
  EXPECT_THAT(blocks[0].tasks[0].label, HasSubstr("[0, 1)"));
  EXPECT_EQ(blocks[1].collect, Collect::ForScript);
}

TEST_F(CutRules, ALimitRunsAllTasksWhereARerunWouldGiveOtherRows) {
  const Blocks blocks = cut("FROM 'a.parquet' WHERE random() < 0.5 LIMIT 5", {{"fragment_size", "1KiB"}});
  ASSERT_EQ(blocks.size(), 2U);
  EXPECT_EQ(blocks[0].tasks.size(), 10U);
}

TEST_F(CutRules, WindowsThatShareAKeyShareAnExchange) {
  EXPECT_THAT(
      graphOf("SELECT sum(v) OVER (PARTITION BY k), sum(v) OVER (PARTITION BY id, k) FROM 'a.parquet'"),
      ElementsAre("4 × scan a.parquet ⇒ hash exchange on k; 16 partitions", "4 × read block 0 → window ⇒ result"));
}

TEST_F(CutRules, WindowsThatShareNoKeyTakeOneEach) {
  EXPECT_THAT(graphOf("SELECT sum(v) OVER (PARTITION BY k), sum(v) OVER (PARTITION BY id) FROM 'a.parquet'"),
              ElementsAre("4 × scan a.parquet ⇒ hash exchange on k; 16 partitions",
                          "4 × read block 0 → window ⇒ hash exchange on id; 16 partitions",
                          "4 × read block 1 → window ⇒ result"));
}

TEST_F(CutRules, AModestWindowWithNoPartitionIsGatheredWithoutAFallback) {
  EXPECT_THAT(graphOf("SELECT rank() OVER (ORDER BY v) FROM 'a.parquet'"),
              ElementsAre("4 × scan a.parquet ⇒ unpartitioned exchange", "1 × read block 0 → window ⇒ result"));
}

TEST_F(CutRules, UnionAllMovesNoRows) {
  EXPECT_THAT(graphOf("SELECT id FROM 'a.parquet' UNION ALL SELECT id FROM 'b.parquet'"),
              ElementsAre("4 × scan a.parquet → union (scan b.parquet) ⇒ result"));
}

TEST_F(CutRules, OtherSetOperationsHashBothSidesOnEveryColumn) {
  for (const auto& [sql, name] :
       {std::pair("UNION", "union"), {"EXCEPT ALL", "except"}, {"INTERSECT ALL", "intersect"}}) {
    EXPECT_THAT(graphOf(fmt::format("SELECT id FROM 'a.parquet' {} SELECT id FROM 'b.parquet'", sql)),
                ElementsAre("4 × scan a.parquet ⇒ hash exchange on key 1; 16 partitions",
                            "4 × scan b.parquet ⇒ hash exchange on key 1; 16 partitions",
                            fmt::format("4 × read block 0 → {} (read block 1) ⇒ result", name)));
  }
}

TEST_F(CutRules, AMaterialisedCteRunsOnceAndIsReadTwice) {
  const Blocks blocks =
      cut("WITH c AS MATERIALIZED (SELECT id, v FROM 'a.parquet') SELECT id FROM c UNION ALL SELECT v FROM c");
  ASSERT_THAT(linesOf(blocks), ElementsAre("4 × scan a.parquet ⇒ unpartitioned exchange",
                                           "4 × read block 0 → union (read block 0) ⇒ result"));
  EXPECT_THAT(timesRead(blocks[0], blocks[1]), ElementsAre(2));
}

TEST_F(CutRules, ATableIsTheBlockThatFilledIt) {
  EXPECT_THAT(graphOf("CREATE TABLE t AS FROM 'a.parquet'; SELECT sum(v) FROM t"),
              ElementsAre("4 × scan a.parquet ⇒ unpartitioned exchange",
                          "4 × read block 0 → partial aggregate ⇒ unpartitioned exchange",
                          "1 × read block 1 → aggregate ⇒ result"));
}

TEST_F(CutRules, APeekIsOneTask) {
  EXPECT_THAT(graphOf("FROM 'a.parquet' LIMIT 5"), ElementsAre("1 × scan a.parquet → limit ⇒ result"));
}

TEST_F(CutRules, AWindowWithNoPartitionsHasATaskForEachRange) {
  const Blocks blocks = cut("SELECT rank() OVER (ORDER BY hash(range)) FROM range(100000000)");
  const BlockSpec& ranges = blocks[blocks.size() - 3];
  EXPECT_THAT(ranges.description.output, HasSubstr("range exchange for a window"));
  EXPECT_EQ(blocks.back().tasks.size(), ranges.partitionCount);
  EXPECT_FALSE(blocks.back().description.fallback);
}

TEST_F(CutRules, TextIsEncodedInPartsUnlessItIsAnArray) {
  EXPECT_THAT(
      graphOf("COPY (FROM 'a.parquet') TO 'out.csv'"),
      ElementsAre("4 × scan a.parquet → copy to file ⇒ parts of out.csv", "1 × read block 0 ⇒ files in out.csv"));
  EXPECT_THAT(graphOf("COPY (FROM 'a.parquet') TO 'out.json' (ARRAY)"),
              ElementsAre("4 × scan a.parquet ⇒ unpartitioned exchange",
                          "1 × read block 0 → copy to file ⇒ files in out.json"));
}

TEST_F(CutRules, OneLargeParquetFileIsEncodedInParts) {
  EXPECT_THAT(
      graphOf("COPY (FROM range(5000000)) TO 'out.parquet'"),
      ElementsAre("4 × series → copy to file ⇒ parts of out.parquet", "1 × read block 0 ⇒ files in out.parquet"));
}

TEST_F(CutRules, ADirectoryIsWrittenByEveryTask) {
  EXPECT_THAT(graphOf("COPY (FROM 'a.parquet') TO 'out' (FORMAT parquet, PER_THREAD_OUTPUT)"),
              ElementsAre("4 × scan a.parquet → copy to file ⇒ files in out"));
}

TEST_F(CutRules, APartitionedCopyIsHashedOnItsColumns) {
  EXPECT_THAT(graphOf("COPY (FROM 'a.parquet') TO 'out' (FORMAT parquet, PARTITION_BY k)"),
              ElementsAre("4 × scan a.parquet ⇒ hash exchange on key 1; 16 partitions",
                          "4 × read block 0 → copy to file ⇒ files in out"));
}

TEST_F(CutRules, WhatCannotSpreadRunsInOneTaskAndSaysWhy) {
  const StringMap queries{
      {"RECURSIVE_CTE", "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 5) FROM r"},
      {"HOLISTIC_AGGREGATE", "SELECT median(v) FROM 'a.parquet'"},
      {"GROUPING_SETS", "SELECT k, median(v) FROM 'a.parquet' GROUP BY ROLLUP (k)"},
      {"JOIN_WITHOUT_EQUALITY", "SELECT k, w FROM 'a.parquet' FULL JOIN 'b.parquet' ON a.id < b.id"},
      {"UNPARTITIONED_WINDOW", "SELECT median(range) OVER (ORDER BY hash(range)) FROM range(100000000)"},
      {"LIMIT", "FROM 'a.parquet' LIMIT 10%"},
      {"POSITIONAL_JOIN", "FROM 'a.parquet' POSITIONAL JOIN 'b.parquet'"},
  };
  for (const auto& [code, sql] : queries) {
    SCOPED_TRACE(sql);
    const Blocks blocks = cut(sql);
    const BlockSpec& last = blocks.back();
    EXPECT_EQ(last.tasks.size(), 1U);
    EXPECT_EQ(last.description.fallback.value_or(Fallback{}).code, code);
    for (size_t index = 0; index + 1 < blocks.size(); ++index) {
      EXPECT_GT(blocks[index].tasks.size(), 1U);
      EXPECT_THAT(timesRead(blocks[index], last), ElementsAre(1));
    }
  }
}

TEST_F(CutRules, WhatCannotTravelIsRefused) {
  EXPECT_THAT([] { cut("SELECT sum(v) EXPORT_STATE FROM 'a.parquet'"); },
              ThrowsMessage<Error>(HasSubstr("EXPORT_STATE is not supported")));
}

}  // namespace
}  // namespace bobbin
