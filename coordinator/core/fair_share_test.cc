#include "coordinator/core/testing/rig.h"

namespace bobbin {
namespace {

using testing::HasSubstr;

class FairShareTest : public Rig {
 protected:
  static constexpr uint32_t kManyTasks = 1000;

  void begin(const JobId& id, const std::string& queue = "", uint32_t tasks = kManyTasks) {
    submit(id, 1, {.settings = {{"queue", queue}}});
    plan(id, tasks);
  }

  /// Lets each container reach the end of a task, where it may change hands.
  void finishRound() {
    for (const Running& task : std::deque(running)) finishTask(task);
  }
};

TEST_F(FairShareTest, AJobAloneTakesEveryCoreThatItCanUse) {
  addNode("a", 4);
  addNode("b", 2);
  begin("small", "", 2);
  begin("large");
  EXPECT_EQ(coresOf("small"), 2U);
  EXPECT_EQ(coresOf("large"), 4U);
}

TEST_F(FairShareTest, JobsOfOneQueueShareEqually) {
  addNode("a", 4);
  begin("first");
  begin("second");
  EXPECT_EQ(statusOf("second").waitingFor, "other jobs hold the cluster's containers");
  finishRound();
  EXPECT_EQ(coresOf("first"), 2U);
  EXPECT_EQ(coresOf("second"), 2U);
}

TEST_F(FairShareTest, UsersOfOneQueueShareEquallyHoweverManyJobsTheyHave) {
  addNode("a", 6);
  owner.user = "eager";
  for (const char* id : {"first", "second", "third"}) begin(id);
  owner.user = "modest";
  begin("only");
  finishRound();
  finishRound();
  EXPECT_EQ(coresOf("only"), 3U);
  EXPECT_EQ(coresOf("first"), 1U);
}

TEST_F(FairShareTest, AFreePlaceGoesToTheUserWithFewestRunningJobs) {
  config.queues = {{.name = "default", .maxRunningJobs = 2}};
  addNode("a", 2);
  owner.user = "eager";
  for (const char* id : {"first", "second", "third"}) submit(id);
  owner.user = "modest";
  submit("only");
  raise(JobKillRequested{"first"});
  EXPECT_EQ(core().findJob("only")->state(), Job::State::Parsing);
  EXPECT_EQ(stateOf("third"), "QUEUED");
}

TEST_F(FairShareTest, QueuesShareByWeightHoweverManyJobsTheyHave) {
  config.queues = {{.name = "heavy", .weight = 3}, {.name = "light"}};
  addNode("a", 8);
  begin("light-1", "light");
  begin("light-2", "light");
  begin("heavy", "heavy");
  finishRound();
  finishRound();
  EXPECT_EQ(coresOf("heavy"), 6U);
  EXPECT_EQ(coresOf("light-1") + coresOf("light-2"), 2U);
}

TEST_F(FairShareTest, AQueueStaysWithinItsCoresThoughOthersAreFree) {
  config.queues = {{.name = "capped", .maxCores = 2}};
  addNode("a", 4);
  begin("first");
  begin("second");
  EXPECT_THAT(statusOf("second").waitingFor, HasSubstr("max_cores of 2"));
  finishRound();
  EXPECT_EQ(coresOf("first"), 1U);
  EXPECT_EQ(coresOf("second"), 1U);
}

TEST_F(FairShareTest, ContainersShrinkToFillWhatALargeNodeOrAQueueLeaves) {
  config.queues = {{.name = "capped", .maxCores = 6}, {.name = "open"}};
  addNode("large", 16);
  addNode("odd", 7);
  begin("capped", "capped");
  begin("open", "open");
  EXPECT_EQ(coresOf("capped"), 6U);
  EXPECT_EQ(coresOf("open"), 17U);
}

TEST_F(FairShareTest, JobsStartInOrderAsPlacesComeFree) {
  config.queues = {{.name = "one", .maxRunningJobs = 1}, {.name = "other"}};
  addNode("a");
  for (const char* id : {"c", "b", "a"}) submit(id);
  submit("elsewhere", 1, {.settings = {{"queue", "other"}}});
  EXPECT_EQ(stateOf("elsewhere"), "RUNNING");
  EXPECT_THAT(statusOf("b").waitingFor, HasSubstr("max_running_jobs of 1"));
  select("c");
  EXPECT_EQ(stateOf("b"), "RUNNING");
  EXPECT_EQ(stateOf("a"), "QUEUED");
}

TEST_F(FairShareTest, AnIdleContainerGoesToAJobThatNeedsIt) {
  addNode("a");
  begin("planning", "", 1);
  finishTasks();
  EXPECT_EQ(coresOf("planning"), 1U);
  begin("waiting");
  EXPECT_EQ(coresOf("waiting"), 1U);
}

TEST_F(FairShareTest, TwoJobsTakeTurnsOnOneCore) {
  addNode("a");
  begin("first");
  begin("second");
  for (const char* next : {"second", "first", "second"}) {
    pass(std::chrono::milliseconds(600));
    finishRound();
    EXPECT_EQ(coresOf(next), 1U) << next;
  }
}

TEST_F(FairShareTest, ANodeIsEmptiedForALargeContainer) {
  addNode("a", 4);
  begin("small");
  submit("large", 1, {.settings = {{"container_cores", "4"}}});
  plan("large");
  finishRound();
  EXPECT_EQ(coresOf("large"), 4U);
}

}  // namespace
}  // namespace bobbin
