#include "coordinator/core/testing/rig.h"

namespace bobbin {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

class JobTest : public Rig {
 protected:
  static JobSpec spooled() { return {.settings = {{"exchange", "spool"}}}; }

  /// Its trial shows that it needs a container.
  void submitWithNoNode(const JobId& id) {
    submit(id);
    pass(std::chrono::milliseconds(500));
    parse(id);
    plan(id);
  }

  /// Stops a job of three statements in its last, with a table made and written out.
  void runUpToTheLastStatement() {
    addNode("a");
    submit("job", 3);
    const BlockId table = makeTable("job");
    stageWrite("job", "/out", {table});
    raise(CommitFinished{"job"});
    plan("job", 1, {table}, Collect::ForScript);
    syncJournal();
  }
};

TEST_F(JobTest, GivesThePlannerOneStatementAtATime) {
  addNode("a");
  submit("job", 2);
  EXPECT_EQ(sentTo<RunStatement>("job").size(), 1U);
  const BlockId table = makeTable("job");
  const StatementContext second = sentTo<RunStatement>("job").at(1).context;
  EXPECT_EQ(second.index, 1U);
  EXPECT_EQ(second.firstBlock, table + 1);
  select("job", {table});
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
  EXPECT_THAT(releasedSessions, ElementsAre("job"));
  EXPECT_THAT(livePlanners, IsEmpty());
  EXPECT_THAT(core().sessions(), IsEmpty());
}

TEST_F(JobTest, ItsEndIsShownOnlyWhenItsFilesAreGoneAndTheHistoryIsDurable) {
  addNode("a");
  holds.cleanUps = true;
  holds.syncs = true;
  submit("job");
  select("job");
  EXPECT_EQ(stateOf("job"), "RUNNING");
  raise(CleanupFinished{"job"});
  EXPECT_EQ(stateOf("job"), "RUNNING");
  syncJournal();
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
}

TEST_F(JobTest, AKillEndsItThoughTheJournalFails) {
  addNode("a");
  holds.syncs = true;
  submit("job");
  raise(JobKillRequested{"job"});
  failJournal();
  EXPECT_EQ(stateOf("job"), "KILLED");
}

TEST_F(JobTest, AKillComesAfterTheLastStatement) {
  addNode("a");
  holds.cleanUps = true;
  submit("job");
  select("job");
  raise(JobKillRequested{"job"});
  raise(CleanupFinished{"job"});
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
}

TEST_F(JobTest, AKillComesAfterAFailure) {
  addNode("a");
  holds.cleanUps = true;
  submit("job");
  plannerSays("job", Failure{ErrorKind::User, "no such table"});
  raise(JobKillRequested{"job"});
  raise(CleanupFinished{"job"});
  EXPECT_EQ(stateOf("job"), "USER_ERROR");
}

TEST_F(JobTest, AKillComesWhileTheSpoolIsBeingOpened) {
  addNode("a");
  holds.spool = true;
  holds.cleanUps = true;
  submit("job", 1, spooled());
  raise(JobKillRequested{"job"});
  raise(SpoolOpened{"job"});
  EXPECT_THAT(livePlanners, IsEmpty());
  EXPECT_THAT(cleanUps, ElementsAre(Field(&Cleanup::spooledSession, "job")));
}

TEST_F(JobTest, AContainerThatWritesToTheSpoolOutlastsItsJob) {
  addNode("a");
  submit("job", 1, spooled());
  plan("job");
  holds.containerExits = true;
  const ContainerId container = running[0].container;
  raise(JobKillRequested{"job"});
  EXPECT_THAT(cleanUps, IsEmpty());
  raise(ContainerExit{container, ExitCause::Stopped});
  EXPECT_EQ(stateOf("job"), "KILLED");
}

TEST_F(JobTest, AKilledJobsResultIsDeletedOnlyOnceARestartCannotResumeIt) {
  addNode("a");
  submit("job", 2);
  select("job");
  holds.syncs = true;
  raise(JobKillRequested{"job"});
  EXPECT_THAT(cleanUps, IsEmpty());
  syncJournal();
  EXPECT_THAT(cleanUps, ElementsAre(Field(&Cleanup::results, testing::IsEmpty())));
}

TEST_F(JobTest, ItsTimeoutRunsOutWhileItIsQueued) {
  config.queues = {{.maxRunningJobs = 1}};
  addNode("a");
  submit("running");
  submit("patient");
  submit("hurried", 1, {.timeout = std::chrono::seconds(1)});
  pass(std::chrono::seconds(2));
  EXPECT_EQ(stateOf("patient"), "QUEUED");
  EXPECT_EQ(stateOf("hurried"), "TIMEOUT");
}

TEST_F(JobTest, NoNodeComesInTime) {
  submitWithNoNode("early");
  pass(config.noNodeTimeout / 2);
  submitWithNoNode("late");
  EXPECT_EQ(statusOf("late").waitingFor, "no node is available");
  pass(config.noNodeTimeout / 2 + std::chrono::seconds(1));
  EXPECT_EQ(stateOf("early"), "NO_RESOURCES");
  EXPECT_EQ(stateOf("late"), "QUEUED");
}

TEST_F(JobTest, AQueryOfConstantsNeedsNoNode) {
  submit("job");
  pass(std::chrono::seconds(1));
  parse("job");
  plannerSays("job", BlockSpec{.collect = Collect::ForScript, .plannerRows = 1});
  plannerSays("job", StatementOutcome{.result = 0});
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
  EXPECT_EQ(statusOf("job").resultRows, 1U);
}

TEST_F(JobTest, AStatementThatWasTriedWithNoNodeIsPlannedAgainForTheNodesThatCome) {
  submitWithNoNode("job");
  EXPECT_THAT(livePlanners, IsEmpty());
  addNode("a", 4);
  parse("job");
  EXPECT_EQ(sentTo<RunStatement>("job").at(0).context.slots, 4U);
  syncJournal();
  restart();
  parse("job");
  select("job");
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
  EXPECT_EQ(statusOf("job").statements.size(), 1U);
}

TEST_F(JobTest, AfterARestartTheOnlyLargeNodeRejoinsLate) {
  submit("job", 1, {.settings = {{"container_cores", "4"}}});
  addNode("large", 4);
  loseNode("large");
  addNode("small");
  restart();
  pass(std::chrono::seconds(5));
  EXPECT_THAT(statusOf("job").waitingFor, HasSubstr("no node that has rejoined"));
  addNode("large", 4);
  parse("job");
  select("job");
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
}

TEST_F(JobTest, AChainOfReplacedTablesKeepsTwoStepsAndCanComputeTheRest) {
  constexpr uint32_t kSteps = 16;
  addNode("a");
  submit("job", kSteps + 1);
  std::vector<BlockId> table;
  for (uint32_t step = 0; step < kSteps; ++step) {
    table = {plan("job", 1, table)};
    finishTask(running.at(0), 1, {.bytesOut = kMiB});
    plannerSays("job", StatementOutcome{.tableBlocks = table});
  }
  EXPECT_EQ(releasedBlocks.size(), kSteps - 2);
  EXPECT_EQ(statusOf("job").diskBytes, 2 * kMiB);
  loseNode("a");
  addNode("b");
  select("job", table);
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
  EXPECT_EQ(statusOf("job").peakDiskBytes, 3 * kMiB);
  for (uint32_t step = 0; step < kSteps; ++step) EXPECT_EQ(statusOf("job").blocks[step].attempts, 2U);
}

TEST_F(JobTest, OnlyThePlannersTurnCountsTowardsThePlanningTimeout) {
  config.planningTimeout = std::chrono::seconds(1);
  addNode("a");
  submit("job");
  plan("job");
  pass(std::chrono::seconds(2));
  finishTasks();
  EXPECT_EQ(stateOf("job"), "RUNNING");
  pass(std::chrono::seconds(2));
  EXPECT_THAT(statusOf("job").failure.value().message, HasSubstr("planning_timeout"));
}

TEST_F(JobTest, ARestartRestoresFinishedStatementsAndPinsTheCurrentOne) {
  runUpToTheLastStatement();
  const StatementContext before = sentTo<RunStatement>("job").back().context;
  pass(std::chrono::seconds(1));
  restart();
  parse("job");
  EXPECT_THAT(sentTo<RestoreStatement>("job"), ElementsAre(Field(&RestoreStatement::index, 0)));
  const RunStatement resumed = sentTo<RunStatement>("job").at(0);
  EXPECT_EQ(resumed.context.index, 2U);
  EXPECT_EQ(resumed.context.now, before.now);
  EXPECT_FALSE(resumed.isRepeat);
  EXPECT_THAT(publications, IsEmpty());
}

TEST_F(JobTest, UnderAnotherVersionItPlansAgainAndRepeatsNoCommit) {
  runUpToTheLastStatement();
  const WallMicros firstNow = statusOf("job").statements[0].startedAt;
  pass(std::chrono::seconds(1));
  restart("second");
  parse("job");
  EXPECT_THAT(sentTo<RestoreStatement>("job"), IsEmpty());
  EXPECT_THAT(releasedBlocks, testing::Contains(0));
  EXPECT_EQ(sentTo<RunStatement>("job").at(0).context.now, firstNow);

  const BlockId table = makeTable("job");
  plannerSays("job", StatementOutcome{.tableBlocks = {table}});
  select("job", {table});
  const auto isRepeat = [](bool repeat) { return Field(&RunStatement::isRepeat, repeat); };
  EXPECT_THAT(sentTo<RunStatement>("job"), ElementsAre(isRepeat(true), isRepeat(true), isRepeat(false)));
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
  EXPECT_EQ(statusOf("job").statements.size(), 3U);
  EXPECT_THAT(publications, IsEmpty());
}

TEST_F(JobTest, UnderAnotherVersionAnInputHasChangedSinceTheCommit) {
  runUpToTheLastStatement();
  restart("second");
  parse("job");
  makeTable("job", "another digest");
  EXPECT_EQ(stateOf("job"), "NOT_REPRODUCIBLE");
  EXPECT_THAT(statusOf("job").failure.value().message, HasSubstr("statement 1 had to run again"));
}

TEST_F(JobTest, UnderAnotherVersionWhatWasNeverPublishedMayDiffer) {
  addNode("a");
  submit("job", 2);
  makeTable("job", "");
  syncJournal();
  restart("second");
  parse("job");
  select("job", {makeTable("job", "")});
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
}

TEST_F(JobTest, ARestartComesWhileItIsBeingPlannedAgain) {
  runUpToTheLastStatement();
  restart("second");
  parse("job");
  const BlockId table = makeTable("job");
  syncJournal();
  restart("second");
  parse("job");
  EXPECT_THAT(sentTo<RestoreStatement>("job"),
              ElementsAre(Field(&RestoreStatement::sessionChange, std::to_string(table))));
  const RunStatement resumed = sentTo<RunStatement>("job").at(0);
  EXPECT_EQ(resumed.context.index, 1U);
  EXPECT_TRUE(resumed.isRepeat);
}

}  // namespace
}  // namespace bobbin
