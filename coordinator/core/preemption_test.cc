#include "coordinator/core/testing/rig.h"

namespace bobbin {
namespace {

using std::chrono::seconds;
using testing::ElementsAre;
using testing::IsEmpty;

class PreemptionTest : public Rig {
 protected:
  static constexpr uint64_t kLittle = 50 * kMiB;

  /// Its tasks never end by themselves, and use that much memory.
  void occupy(const JobId& id, uint32_t tasks, uint64_t memory) {
    submit(id, 1, {.settings = {{"task_retries", "0"}}});
    plan(id, tasks);
    report(id, memory);
  }

  void report(const JobId& id, uint64_t memory) {
    for (const Running& task : tasksOf(id)) statsOf[task.container].peakMemoryBytes = memory;
    pass(seconds(1));
  }

  std::vector<Running> tasksOf(const JobId& id) {
    std::vector<Running> tasks;
    for (const Running& task : running) {
      if (task.attempt.job == id) tasks.push_back(task);
    }
    return tasks;
  }

  /// Runs a job of one short task, and returns how long that waited for a core.
  Duration runTiny(const JobId& id, JobSpec spec = {}) {
    submit(id, 1, std::move(spec));
    plan(id);
    Duration waited{};
    for (; tasksOf(id).empty() && waited < std::chrono::minutes(5); waited += kTickPeriod) pass(kTickPeriod);
    finishTask(tasksOf(id).at(0));
    plannerSays(id, StatementOutcome{});
    return waited;
  }

  uint32_t attemptsOf(const JobId& id) { return statusOf(id).blocks.at(0).attempts; }
};

TEST_F(PreemptionTest, ATaskThatUsesLittleMemoryIsPausedAndLosesNothing) {
  addNode("a");
  occupy("long", 1, kLittle);
  for (int number = 0; number < 20; ++number) {
    EXPECT_LE(runTiny("tiny-" + std::to_string(number)), seconds(2));
    EXPECT_THAT(pausedContainers, IsEmpty());
  }
  EXPECT_EQ(core().counters().preemptions, 20U);
  EXPECT_EQ(attemptsOf("long"), 1U);
}

TEST_F(PreemptionTest, OfTasksThatFillTheirMemoryTheYoungestIsStoppedAtNoCharge) {
  addNode("a");
  occupy("long", 2, kGiB);
  const Running oldest = running.at(0);
  addNode("b");
  report("long", kGiB);
  EXPECT_LE(runTiny("tiny"), seconds(2));
  EXPECT_EQ(tasksOf("long").at(0).attempt, oldest.attempt);
  EXPECT_EQ(attemptsOf("long"), 3U);
  EXPECT_EQ(stateOf("long"), "RUNNING");
}

TEST_F(PreemptionTest, ALongTaskIsNotStoppedForEver) {
  addNode("a");
  occupy("long", 1, kGiB);
  Duration longestRun{};
  for (int number = 0; longestRun < std::chrono::minutes(1); ++number) {
    ASSERT_LT(number, 10);
    longestRun = runTiny("tiny-" + std::to_string(number));
    report("long", kGiB);
  }
}

TEST_F(PreemptionTest, CanBeTurnedOff) {
  config.preemption = false;
  addNode("a");
  occupy("long", 1, kLittle);
  submit("tiny");
  plan("tiny");
  pass(seconds(30));
  EXPECT_THAT(tasksOf("tiny"), IsEmpty());
}

TEST_F(PreemptionTest, AJobTakesNoMoreThanItIsOwed) {
  addNode("a", 4);
  occupy("first", 10, kGiB);
  occupy("second", 10, kGiB);
  pass(seconds(30));
  EXPECT_EQ(coresOf("first"), 2U);
  EXPECT_EQ(coresOf("second"), 2U);
  EXPECT_EQ(core().counters().preemptions, 2U);
}

TEST_F(PreemptionTest, ALargeContainerTakesThePlaceOfSeveral) {
  addNode("a", 8);
  occupy("long", 8, kLittle);
  EXPECT_LE(runTiny("wide", {.settings = {{"container_cores", "3"}}}), seconds(2));
  EXPECT_EQ(core().counters().preemptions, 3U);
  EXPECT_EQ(coresOf("long"), 8U);
}

TEST_F(PreemptionTest, AllThatItsQueueHoldsIsOnTheNodeThatATaskAvoids) {
  config.queues = {{.name = "own"}, {.name = "other"}};
  addNode("a");
  submit("elsewhere", 1, {.settings = {{"queue", "other"}}});
  plan("elsewhere");
  addNode("b");
  submit("job");
  plan("job");
  failTask(tasksOf("job").at(0), {ErrorKind::Internal, "crashed"});
  occupy("sibling", 1, kLittle);
  pass(seconds(12));
  EXPECT_EQ(tasksOf("job").at(0).node, "a");
}

TEST_F(PreemptionTest, TwoLongTasksTakeTurnsOnOneCoreAndNeitherStartsAgain) {
  addNode("a");
  occupy("first", 1, kLittle);
  occupy("second", 1, kLittle);
  pass(seconds(1));
  report("second", kLittle);
  std::map<uint32_t, int> secondsByCoresOfFirst;
  for (int second = 0; second < 100; ++second) {
    pass(seconds(1));
    ++secondsByCoresOfFirst[coresOf("first")];
  }
  EXPECT_NEAR(secondsByCoresOfFirst[1], 50, 10);
  EXPECT_EQ(attemptsOf("first") + attemptsOf("second"), 2U);
}

TEST_F(PreemptionTest, ATaskFinishesJustAsItIsPaused) {
  addNode("a");
  occupy("long", 2, kLittle);
  const Running paused = running.at(0);
  occupy("other", 1, kLittle);
  pass(seconds(1));
  ASSERT_THAT(pausedContainers, ElementsAre(paused.container));
  EXPECT_THAT(core().ordersFor("a", {{paused.container}}).pausedContainers, ElementsAre(paused.container));
  finishTask(paused);
  EXPECT_THAT(tasksOf("long"), IsEmpty()) << "a paused container gets no task";
  EXPECT_EQ(statusOf("long").blocks[0].tasksSucceeded, 1U);
}

}  // namespace
}  // namespace bobbin
