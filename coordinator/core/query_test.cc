// A Query's recovery, with the state machines below it: SubQuery, Task and TaskAttempt.

#include "coordinator/core/testing/rig.h"

namespace bobbin {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

class QueryTest : public Rig {
 protected:
  QueryTest() {
    addNode("a");
    addNode("b");
    submit("job", 3);
  }

  Running runningOn(const NodeName& node) {
    const auto found = std::ranges::find(running, node, &Running::node);
    if (found == running.end()) throw std::runtime_error("nothing runs on " + node);
    return *found;
  }

  /// A finished block with one task's output on each node.
  BlockId spreadBlock() {
    const BlockId block = plan("job", 2);
    finishTasks();
    return block;
  }

  uint32_t attemptsOf(BlockId block) { return statusOf("job").blocks.at(block).attempts; }
  size_t reports() { return sentTo<BlockOutput>("job").size(); }
};

TEST_F(QueryTest, ACompletionArrivesTwice) {
  plan("job", 2);
  const Running task = running[0];
  finishTask(task);
  raise(TaskCompletionEvent{task.container, task.attempt, {.rowsOut = 1}, {{100}, 1}});
  EXPECT_EQ(reports(), 0U);
  finishTasks();
  EXPECT_THAT(sentTo<BlockOutput>("job"), ElementsAre(Field(&BlockOutput::partitionBytes, ElementsAre(200))));
}

TEST_F(QueryTest, ACompletionArrivesAfterItsContainerWasGivenUp) {
  plan("job");
  const Running first = running[0];
  raise(ContainerKillRequested{first.container});
  raise(TaskCompletionEvent{first.container, first.attempt, {}, {{100}, 1}});
  EXPECT_EQ(reports(), 0U);
  finishTasks();
  EXPECT_EQ(reports(), 1U);
}

TEST_F(QueryTest, ACopyAndItsOriginalBothFinish) {
  const BlockId block = plan("job");
  const Running original = running[0];
  silentContainers.insert(original.container);
  pass(std::chrono::seconds(3));
  ASSERT_EQ(running.size(), 2U);
  const Running copy = running[1];
  EXPECT_NE(copy.node, original.node);
  finishTask(copy, 1);
  finishTask(original, 2);
  plan("job", 1, {block});
  EXPECT_THAT(running.at(0).inputs, ElementsAre(copy.attempt));
}

TEST_F(QueryTest, ACopyFailsWhileItsOriginalRuns) {
  plan("job");
  silentContainers.insert(running[0].container);
  pass(std::chrono::seconds(3));
  failTask(running.at(1), {ErrorKind::Internal, "crashed"});
  EXPECT_EQ(running.size(), 1U);
  finishTasks();
  EXPECT_EQ(reports(), 1U);
}

TEST_F(QueryTest, AFailedTaskMovesToAnotherNodeAndIsGivenUpInTheEnd) {
  plan("job");
  for (int tries = 0; tries < 3; ++tries) {
    const NodeName failedOn = running.at(0).node;
    failTask(running[0], {ErrorKind::Internal, "crashed"});
    EXPECT_THAT(running, IsEmpty()) << "it must back off";
    pass(std::chrono::seconds(1));
    EXPECT_NE(running.at(0).node, failedOn);
  }
  failTask(running[0], {ErrorKind::Internal, "crashed"});
  EXPECT_THAT(statusOf("job").failure.value().message, HasSubstr("task_retries is 3"));
}

TEST_F(QueryTest, ATaskRunsOutOfMemoryWhileTheOnlyLargeNodeIsDrained) {
  addNode("large", 4);
  plan("job");
  raise(NodeDrainRequested{"large", true});
  failTask(runningOn("large"), {ErrorKind::OutOfMemory, "it needs more"});
  raise(NodeDrainRequested{"large", false});
  EXPECT_EQ(core().resources().containers().at(runningOn("large").container).resources.memory, 2 * kGiB);
}

TEST_F(QueryTest, OutputIsLostThatNothingWillRead) {
  spreadBlock();
  loseNode("a");
  EXPECT_THAT(running, IsEmpty());
}

TEST_F(QueryTest, OutputIsLostBetweenItsReportAndItsConsumer) {
  const BlockId producer = spreadBlock();
  loseNode("a");
  plan("job", 1, {producer});
  EXPECT_EQ(running.at(0).attempt.block, producer);
  finishTasks();
  EXPECT_EQ(attemptsOf(producer), 3U);
  EXPECT_EQ(reports(), 2U);
}

TEST_F(QueryTest, TheNodeComesBackWhileItsOutputIsComputedAgain) {
  const BlockId producer = spreadBlock();
  loseNode("a", false);
  const BlockId consumer = plan("job", 1, {producer});
  const Running rerun = running.at(0);
  addNode("a");
  EXPECT_FALSE(core().wantsAttempt(rerun.container, rerun.attempt));
  EXPECT_EQ(runningOn("a").attempt.block, consumer);
}

TEST_F(QueryTest, TheNodeComesBackWithAnEmptyDisk) {
  const BlockId producer = spreadBlock();
  loseNode("a");
  addNode("a");
  plan("job", 1, {producer});
  EXPECT_EQ(running.at(0).attempt.block, producer);
}

TEST_F(QueryTest, TwoConsumersReportTheSameLostOutput) {
  const BlockId producer = spreadBlock();
  plan("job", 2, {producer});
  const Running late = running[1];
  const Failure lost{ErrorKind::OutputLost, "it is gone", running[0].inputs[0]};
  failTask(running[0], lost);
  finishTask(running.back());
  failTask(late, lost);
  finishTasks();
  EXPECT_EQ(attemptsOf(producer), 3U);
  EXPECT_EQ(reports(), 2U);
}

TEST_F(QueryTest, ARerunDiffersAfterOneConsumerHasFinished) {
  const BlockId producer = spreadBlock();
  const BlockId consumer = plan("job", 2, {producer});
  finishTask(running[0]);
  failTask(running[0], {ErrorKind::OutputLost, "it is gone", running[0].inputs[0]});
  const Running rerun = running.at(0);
  finishTask(rerun, 2);
  ASSERT_EQ(running.size(), 2U);
  for (const Running& task : running) EXPECT_THAT(task.inputs, Contains(rerun.attempt));
  finishTasks();
  EXPECT_EQ(attemptsOf(consumer), 4U);
}

TEST_F(QueryTest, ARerunDiffersAfterTheScriptHasActedOnIt) {
  const BlockId table = makeTable("job");
  const NodeName holder = statusOf("job").blocks[table].nodes[0];
  select("job", {table});
  loseNode(holder);
  plan("job", 1, {table});
  finishTask(running.at(0), 2);
  EXPECT_EQ(stateOf("job"), "NOT_REPRODUCIBLE");
  EXPECT_THAT(statusOf("job").failure.value().message, HasSubstr("statement 2"));
}

TEST_F(QueryTest, ARerunOfADeterministicBlockHasItsRowsInAnotherOrder) {
  const BlockId table = plan("job", 1, {}, Collect::No, true);
  const NodeName holder = running.at(0).node;
  finishTasks();
  plannerSays("job", StatementOutcome{.tableBlocks = {table}});
  const BlockId written = plan("job", 1, {table}, Collect::ForScript);
  finishTasks();
  plannerSays("job", StatementOutcome{.tableBlocks = {table}, .result = written});
  loseNode(holder);
  plan("job", 1, {table});
  finishTasks(2);
  EXPECT_EQ(stateOf("job"), "RUNNING");
  EXPECT_EQ(reports(), 3U);
}

TEST_F(QueryTest, ARerunOfAnotherBlockIsJudgedByItsRows) {
  const BlockId table = plan("job");
  finishTask(running[0], 1, {.rowsDigest = 7});
  plannerSays("job", StatementOutcome{.tableBlocks = {table}});
  const BlockId written = plan("job", 1, {table}, Collect::ForScript);
  finishTasks();
  plannerSays("job", StatementOutcome{.tableBlocks = {table}, .result = written});
  plan("job", 1, {table});
  failTask(running[0], {ErrorKind::OutputLost, "it is gone", running[0].inputs[0]});
  finishTask(running.at(0), 2, {.rowsDigest = 7});
  EXPECT_EQ(stateOf("job"), "RUNNING");
  failTask(running.at(0), {ErrorKind::OutputLost, "it is gone", running[0].inputs[0]});
  finishTask(running.at(0), 3, {.rowsDigest = 8});
  EXPECT_EQ(stateOf("job"), "NOT_REPRODUCIBLE");
}

TEST_F(QueryTest, TheOnlyTaskReportsButMakesNoProgress) {
  plan("job");
  pass(std::chrono::seconds(30));
  EXPECT_EQ(running.size(), 1U) << "a task that is merely long is not copied";
  stuckContainers.insert(running[0].container);
  pass(std::chrono::seconds(6));
  finishTask(running.at(1));
  EXPECT_EQ(reports(), 1U);
}

TEST_F(QueryTest, AStuckTaskHoldsTheOnlyCore) {
  loseNode("b");
  plan("job");
  const Running stuck = running.at(0);
  stuckContainers.insert(stuck.container);
  pass(std::chrono::seconds(62));
  EXPECT_NE(running.at(0).attempt, stuck.attempt);
}

TEST_F(QueryTest, TheOnlyNodeReconnectsAgainAndAgain) {
  loseNode("b");
  const BlockId producer = spreadBlock();
  plan("job", 1, {producer});
  for (int resets = 0; resets < 100; ++resets) {
    loseNode("a", false);
    addNode("a");
  }
  finishTasks();
  EXPECT_EQ(reports(), 2U);
  EXPECT_EQ(attemptsOf(producer), 2U);
}

TEST_F(QueryTest, TheOnlyNodesFetchPortIsDownForSomeSeconds) {
  loseNode("b");
  const BlockId consumer = plan("job", 1, {spreadBlock()});
  for (int tick = 0; tick < 300; ++tick) {
    while (!running.empty() && running[0].attempt.block != consumer) finishTask(running[0]);
    if (!running.empty()) failTask(running[0], {ErrorKind::FetchFailed, "refused", running[0].inputs[0]});
    pass(kTickPeriod);
  }
  pass(std::chrono::seconds(7));
  finishTasks();
  EXPECT_EQ(reports(), 2U);
}

TEST_F(QueryTest, ACollectionFinishesAfterItsOutputWasLostAndRemade) {
  holds.collections = true;
  plan("job", 2, {}, Collect::ForScript);
  finishTasks();
  loseNode("a");
  finishTasks(2);
  ASSERT_EQ(collections.size(), 2U);
  const std::string current = std::to_string(collections[1].ticket);
  answerCollection();
  EXPECT_EQ(reports(), 0U);
  answerCollection();
  EXPECT_THAT(sentTo<BlockOutput>("job"), ElementsAre(Field(&BlockOutput::collectedPath, current)));
}

TEST_F(QueryTest, ARestartComesInTheMiddleOfABlock) {
  plan("job", 3);
  finishTask(running[0]);
  syncJournal();
  restart();
  parse("job");
  plan("job", 3);
  EXPECT_EQ(running.size(), 2U);
  finishTasks();
  EXPECT_THAT(sentTo<BlockOutput>("job"), ElementsAre(Field(&BlockOutput::partitionBytes, ElementsAre(300))));
}

TEST_F(QueryTest, ThePlanDiffersAfterARestart) {
  plan("job", 1, {spreadBlock()});
  finishTasks();
  syncJournal();
  restart();
  parse("job");
  const BlockId same = plan("job", 2);
  EXPECT_EQ(reports(), 1U);
  plan("job", 2, {same});
  EXPECT_EQ(running.size(), 2U);
}

TEST_F(QueryTest, AReportOfAnotherStartsAttemptArrives) {
  plan("job");
  const Running old = running[0];
  syncJournal();
  restart();
  parse("job");
  plan("job");
  raise(TaskCompletionEvent{running.at(0).container, old.attempt, {}, {{100}, 1}});
  EXPECT_EQ(reports(), 0U);
}

}  // namespace
}  // namespace bobbin
