#include "coordinator/core/testing/rig.h"

namespace bobbin {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;

class CommitTest : public Rig {
 protected:
  CommitTest() { addNode("a"); }

  void write(const JobId& id, const std::string& target, uint32_t statements = 1) {
    submit(id, statements);
    stageWrite(id, target);
  }

  void interrupt(const JobId& id) {
    raise(CommitFinished{id, CommitFinished::Outcome::Interrupted, {ErrorKind::Disk, "503 Slow Down"}});
  }
};

TEST_F(CommitTest, TheStagingDirectoryIsMadeOnlyOnceTheJournalHasIt) {
  submit("job");
  holds.syncs = true;
  plannerSays("job", StagingDirectory{"staging"});
  EXPECT_THAT(sentTo<StagingNoted>("job"), IsEmpty());
  syncJournal();
  EXPECT_EQ(sentTo<StagingNoted>("job").size(), 1U);
}

TEST_F(CommitTest, TheJournalFailsBeforeTheStagingDirectoryIsMade) {
  submit("job");
  holds.syncs = true;
  plannerSays("job", StagingDirectory{"staging"});
  failJournal();
  failJournal();
  EXPECT_EQ(stateOf("job"), "DISK_ERROR");
  EXPECT_THAT(sentTo<StagingNoted>("job"), IsEmpty());
}

TEST_F(CommitTest, NothingIsPublishedBeforeTheDecisionIsDurable) {
  holds.syncs = true;
  write("job", "/out");
  EXPECT_THAT(publications, IsEmpty());
  syncJournal();
  EXPECT_THAT(publications, ElementsAre(Key("job")));
}

TEST_F(CommitTest, OtherJobsGoOnWhileItWaitsForTheJournal) {
  holds.syncs = true;
  write("writer", "/out");
  submit("other", 2);
  makeTable("other");
  EXPECT_EQ(sentTo<RunStatement>("other").size(), 2U);
}

TEST_F(CommitTest, TheJournalFailsWithTheDecisionInDoubt) {
  holds.syncs = true;
  write("job", "/out");
  failJournal();
  raise(JobKillRequested{"job"});
  EXPECT_THAT(cleanUps, IsEmpty());
  EXPECT_THAT(statusOf("job").waitingFor, HasSubstr("the disk is full"));
  holds.syncs = false;
  syncJournal();
  raise(CommitFinished{"job"});
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
}

TEST_F(CommitTest, AKillComesWhileTheFilesAreWritten) {
  submit("job");
  plannerSays("job", StagingDirectory{"staging"});
  plan("job");
  holds.syncs = true;
  raise(JobKillRequested{"job"});
  failJournal();
  EXPECT_THAT(cleanUps, IsEmpty()) << "a restart would resume the job with its staged files gone";
  EXPECT_THAT(statusOf("job").waitingFor, HasSubstr("the disk is full"));
  holds.syncs = false;
  syncJournal();
  EXPECT_EQ(stateOf("job"), "KILLED");
  EXPECT_THAT(cleanUps, ElementsAre(Field(&Cleanup::staging, ElementsAre(StagingDirectory{"staging"}))));
  EXPECT_EQ(cleanUps[0].planner, plannerOf("job"));
}

TEST_F(CommitTest, AKillComesDuringTheLastCommit) {
  write("job", "/out");
  raise(JobKillRequested{"job"});
  EXPECT_THAT(cleanUps, IsEmpty());
  raise(CommitFinished{"job"});
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
}

TEST_F(CommitTest, AKillComesDuringAnEarlierCommit) {
  write("job", "/out", 2);
  raise(JobKillRequested{"job"});
  raise(CommitFinished{"job"});
  EXPECT_EQ(stateOf("job"), "KILLED");
  EXPECT_EQ(sentTo<RunStatement>("job").size(), 1U);
}

TEST_F(CommitTest, ThePlannerDiesDuringTheLastCommit) {
  write("job", "/out");
  plannerSays("job", Failure{ErrorKind::Internal, "the planner was killed"});
  raise(CommitFinished{"job"});
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
}

TEST_F(CommitTest, AKillAndThenARestartComeDuringACommit) {
  write("last", "/one");
  write("earlier", "/two", 2);
  raise(JobKillRequested{"last"});
  raise(JobKillRequested{"earlier"});
  restart();
  raise(CommitFinished{"last"});
  raise(CommitFinished{"earlier"});
  EXPECT_EQ(stateOf("last"), "SUCCEEDED");
  EXPECT_EQ(stateOf("earlier"), "KILLED");
}

TEST_F(CommitTest, ARestartAndThenAKillComeDuringTheLastCommit) {
  write("job", "/out");
  restart();
  raise(JobKillRequested{"job"});
  raise(CommitFinished{"job"});
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
}

TEST_F(CommitTest, ARestartComesBeforeTheDecisionIsDurable) {
  holds.syncs = true;
  write("job", "/out");
  holds.syncs = false;
  restart();
  parse("job");
  EXPECT_THAT(publications, IsEmpty());
  EXPECT_EQ(sentTo<RunStatement>("job").at(0).context.index, 0U);
}

TEST_F(CommitTest, AnotherVersionFinishesIt) {
  write("job", "/out", 2);
  restart("second");
  raise(CommitFinished{"job"});
  parse("job");
  EXPECT_TRUE(sentTo<RunStatement>("job").at(0).isRepeat);
  plannerSays("job", StatementOutcome{});
  select("job");
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
  EXPECT_EQ(publications.size(), 1U);
}

TEST_F(CommitTest, StorageFailsForLongerThanTheJobsTimeout) {
  submit("job", 1, {.timeout = std::chrono::seconds(5)});
  stageWrite("job", "/out");
  for (size_t tries = 1; tries <= 20; ++tries) {
    ASSERT_EQ(publications.size(), tries);
    interrupt("job");
    EXPECT_THAT(statusOf("job").waitingFor, HasSubstr("503 Slow Down"));
    pass(std::chrono::seconds(7));
  }
  raise(CommitFinished{"job"});
  EXPECT_EQ(stateOf("job"), "SUCCEEDED");
}

TEST_F(CommitTest, TheTargetRefusesAfterAKill) {
  write("job", "/out");
  raise(JobKillRequested{"job"});
  raise(CommitFinished{"job", CommitFinished::Outcome::Abandoned, {ErrorKind::User, "it is not empty"}});
  EXPECT_EQ(stateOf("job"), "USER_ERROR");
}

TEST_F(CommitTest, OnlyCommitsToOverlappingTargetsTakeTurns) {
  write("first", "/out");
  write("same", "/out");
  write("inside", "/out/day=1");
  write("beside", "/output");
  EXPECT_THAT(publications, ElementsAre(Key("first"), Key("beside")));
  EXPECT_THAT(statusOf("same").waitingFor, HasSubstr("job first is committing to /out"));
  interrupt("first");
  pass(std::chrono::seconds(1));
  raise(CommitFinished{"first"});
  raise(CommitFinished{"same"});
  EXPECT_THAT(publications, ElementsAre(Key("first"), Key("beside"), Key("first"), Key("same"), Key("inside")));
}

TEST_F(CommitTest, AKillComesWhileItWaitsForItsTurn) {
  write("first", "/out");
  write("second", "/out");
  raise(JobKillRequested{"second"});
  EXPECT_EQ(stateOf("second"), "KILLED");
  raise(CommitFinished{"first"});
  EXPECT_THAT(publications, ElementsAre(Key("first")));
}

TEST_F(CommitTest, ARestartCannotRepeatACommitOverALaterOne) {
  write("first", "/out", 2);
  write("second", "/out");
  holds.syncs = true;
  raise(CommitFinished{"first"});
  EXPECT_THAT(publications, ElementsAre(Key("first")));
  holds.syncs = false;
  syncJournal();
  restart();
  EXPECT_THAT(publications, ElementsAre(Key("second")));
}

}  // namespace
}  // namespace bobbin
