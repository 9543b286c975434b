#include "coordinator/core/testing/rig.h"

namespace bobbin {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::Not;

class SessionTest : public Rig {
 protected:
  SessionTest() {
    addNode("a");
    raise(ConnectionOpened{{"connection"}});
  }

  void request(const JobId& id, uint32_t statements = 1) { submit(id, statements, {}, "connection"); }

  BlockId makeTableInJob(const JobId& id) {
    request(id);
    return makeTable(id);
  }

  Session::State sessionState() { return core().sessions().at("connection").state(); }

  /// Runs a query of the table, and checks that it reads the output that is there.
  void expectTableIsKept(BlockId table) {
    request("reader");
    const BlockId block = plan("reader", 1, {table}, Collect::ForScript);
    ASSERT_EQ(running.size(), 1U);
    EXPECT_EQ(running[0].attempt.block, block);
    EXPECT_THAT(running[0].inputs, ElementsAre(Field(&AttemptId::block, table)));
    finishTasks();
    plannerSays("reader", StatementOutcome{.tableBlocks = {table}, .result = block});
    EXPECT_EQ(stateOf("reader"), "SUCCEEDED");
    EXPECT_THAT(releasedBlocks, Not(Contains(table)));
  }
};

TEST_F(SessionTest, RunsJobsInTurnOnOnePlannerAndKeepsItsTables) {
  const BlockId table = makeTableInJob("first");
  const PlannerId planner = plannerOf("first");
  EXPECT_EQ(stateOf("first"), "SUCCEEDED");
  EXPECT_EQ(sessionState(), Session::State::Idle);
  EXPECT_THAT(core().resources().containers(), IsEmpty());

  expectTableIsKept(table);
  EXPECT_THAT(livePlanners, ElementsAre(planner));
  EXPECT_THAT(sentTo<RestoreStatement>("reader"), IsEmpty());
  EXPECT_THAT(releasedSessions, IsEmpty());
}

TEST_F(SessionTest, ASavepointKeepsATableThatIsDroppedAfterIt) {
  const BlockId table = makeTableInJob("first");
  raise(SessionRewound{"connection", 1, {1}});
  request("drop");
  plannerSays("drop", StatementOutcome{.sessionChange = "dropped"});
  EXPECT_THAT(releasedBlocks, IsEmpty());
  raise(SessionRewound{"connection", 1, {}});
  expectTableIsKept(table);
  EXPECT_EQ(sentTo<RestoreStatement>("reader").size(), 1U);
  raise(SessionRewound{"connection", 0, {}});
  EXPECT_THAT(releasedBlocks, Contains(table));
}

TEST_F(SessionTest, ACancelledQuestionIsAnsweredOnceAndLosesItsPlanner) {
  raise(StatementAsked{"connection", std::make_shared<const JobSpec>(JobSpec{.sql = "SELECT 1"})});
  const PlannerId planner = *livePlanners.begin();
  raise(StatementCancelled{"connection"});
  raise(PlannerMessage{"connection", planner, Answer{}});
  ASSERT_EQ(replies.size(), 1U);
  EXPECT_EQ(replies[0].failure.value().kind, ErrorKind::Killed);
  EXPECT_THAT(livePlanners, IsEmpty());
}

TEST_F(SessionTest, EachJobsHistoryHasOnlyItsOwnBlocks) {
  const BlockId table = makeTableInJob("first");
  request("second");
  select("second", {table});
  EXPECT_THAT(statusOf("first").blocks, ElementsAre(Field(&BlockStatus::id, table)));
  EXPECT_THAT(statusOf("second").blocks, ElementsAre(Field(&BlockStatus::id, table + 1)));
  EXPECT_EQ(statusOf("second").resultRows, 1U);
}

TEST_F(SessionTest, GoesOnAfterAJobFails) {
  const BlockId table = makeTableInJob("first");
  request("failing");
  const BlockId halfMade = plan("failing", 2, {table});
  finishTask(running[0]);
  failTask(running[0], {ErrorKind::User, "bad data"});
  EXPECT_EQ(stateOf("failing"), "USER_ERROR");
  EXPECT_THAT(releasedBlocks, ElementsAre(halfMade));
  expectTableIsKept(table);
}

TEST_F(SessionTest, GoesOnAfterAJobIsKilledWithANewPlannerThatIsToldOfItsTables) {
  const BlockId table = makeTableInJob("first");
  request("killed");
  plan("killed", 1, {table});
  raise(JobKillRequested{"killed"});
  EXPECT_EQ(stateOf("killed"), "KILLED");
  EXPECT_THAT(livePlanners, IsEmpty());

  expectTableIsKept(table);
  EXPECT_THAT(sentTo<ParseScript>("reader"),
              ElementsAre(Field(&ParseScript::job, "first"), Field(&ParseScript::job, "reader")));
  EXPECT_THAT(sentTo<RestoreStatement>("reader"), ElementsAre(Field(&RestoreStatement::sessionChange, "0")));
}

TEST_F(SessionTest, AFailedJobKeepsWhatItsEarlierStatementsMade) {
  request("partly", 2);
  const BlockId table = makeTable("partly");
  plannerSays("partly", Failure{ErrorKind::User, "no such column"});
  EXPECT_EQ(stateOf("partly"), "USER_ERROR");
  expectTableIsKept(table);
}

TEST_F(SessionTest, TheOutcomeOfAKilledStatementArrivesAfterTheNextJobHasBegun) {
  const BlockId table = makeTableInJob("first");
  request("drop");
  const PlannerId old = plannerOf("drop");
  raise(JobKillRequested{"drop"});
  request("next");
  raise(PlannerMessage{"connection", old, StatementOutcome{.sessionChange = "dropped"}});
  raise(PlannerMessage{"connection", old, Failure{ErrorKind::Internal, "the planner was killed"}});
  EXPECT_EQ(stateOf("next"), "RUNNING");
  select("next", {table});
  expectTableIsKept(table);
}

TEST_F(SessionTest, ThePlannerDiesBetweenJobs) {
  const BlockId table = makeTableInJob("first");
  plannerSays("first", Failure{ErrorKind::Internal, "the planner was killed"});
  expectTableIsKept(table);
  EXPECT_EQ(sentTo<RestoreStatement>("reader").size(), 1U);
}

TEST_F(SessionTest, ATableThatIsLostBetweenJobsIsComputedAgainByTheNext) {
  const BlockId table = makeTableInJob("first");
  loseNode("a");
  addNode("b");
  EXPECT_THAT(running, IsEmpty());
  request("second");
  select("second", {table});
  EXPECT_EQ(stateOf("second"), "SUCCEEDED");
  EXPECT_EQ(core().counters().attempts.at("SUCCEEDED"), 3U);
}

TEST_F(SessionTest, ATableThatAnEarlierJobHasShownComesBackDifferent) {
  const BlockId table = makeTableInJob("first");
  request("second");
  select("second", {table});
  loseNode("a");
  addNode("b");
  request("third");
  plan("third", 1, {table});
  finishTask(running[0], 2);
  EXPECT_EQ(stateOf("third"), "NOT_REPRODUCIBLE");
}

TEST_F(SessionTest, ATableThatNobodyHasSeenMayComeBackDifferent) {
  const BlockId table = makeTableInJob("first");
  loseNode("a");
  addNode("b");
  request("second");
  plan("second", 1, {table});
  finishTasks(2);
  EXPECT_EQ(sentTo<BlockOutput>("second").back().block, table + 1);
}

TEST_F(SessionTest, AJobComesWhileAnotherRuns) {
  request("first");
  request("second");
  EXPECT_EQ(stateOf("second"), "USER_ERROR");
  select("first");
  EXPECT_EQ(stateOf("first"), "SUCCEEDED");
  EXPECT_EQ(sessionState(), Session::State::Idle);
}

TEST_F(SessionTest, TheClientLeavesWhileItIsIdle) {
  const BlockId table = makeTableInJob("first");
  raise(ConnectionClosed{"connection"});
  EXPECT_THAT(releasedBlocks, ElementsAre(table));
  EXPECT_THAT(releasedSessions, ElementsAre("connection"));
  EXPECT_THAT(livePlanners, IsEmpty());
  request("late");
  EXPECT_EQ(stateOf("late"), "USER_ERROR");
  EXPECT_THAT(core().sessions(), IsEmpty());
}

TEST_F(SessionTest, TheClientLeavesWhileAJobRuns) {
  request("first");
  plan("first");
  raise(ConnectionClosed{"connection"});
  EXPECT_EQ(stateOf("first"), "KILLED");
  EXPECT_THAT(releasedSessions, ElementsAre("connection"));
  EXPECT_THAT(core().sessions(), IsEmpty());
}

TEST_F(SessionTest, TheClientLeavesWhileItsJobCleansUp) {
  holds.cleanUps = true;
  const BlockId table = makeTableInJob("first");
  raise(ConnectionClosed{"connection"});
  raise(CleanupFinished{"first"});
  EXPECT_EQ(stateOf("first"), "SUCCEEDED");
  EXPECT_THAT(releasedBlocks, ElementsAre(table));
  EXPECT_THAT(livePlanners, IsEmpty());
  EXPECT_THAT(core().sessions(), IsEmpty());
}

TEST_F(SessionTest, AHeartbeatBetweenJobsDoesNotReleaseItsFiles) {
  makeTableInJob("first");
  const NodeReport report{.jobs = {"connection", "gone"}};
  EXPECT_THAT(core().ordersFor("a", report).releaseJobs, ElementsAre("gone"));
}

TEST_F(SessionTest, AConnectionEndsWithItsCoordinator) {
  const BlockId table = makeTableInJob("first");
  request("second");
  plan("second", 1, {table});
  syncJournal();
  restart();
  EXPECT_EQ(stateOf("second"), "KILLED");
  EXPECT_THAT(releasedSessions, ElementsAre("connection"));
  EXPECT_THAT(core().sessions(), IsEmpty());
}

TEST_F(SessionTest, ACommitThatAConnectionHadDecidedOutlivesItsCoordinator) {
  const BlockId table = makeTableInJob("first");
  request("write");
  stageWrite("write", "/out", {table});
  restart();
  ASSERT_EQ(publications.size(), 1U);
  raise(CommitFinished{"write"});
  EXPECT_EQ(stateOf("write"), "SUCCEEDED");
  EXPECT_THAT(livePlanners, IsEmpty());
}

}  // namespace
}  // namespace bobbin
