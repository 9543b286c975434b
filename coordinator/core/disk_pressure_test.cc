#include "coordinator/core/testing/rig.h"

namespace bobbin {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class DiskPressureTest : public Rig {
 protected:
  /// A job that has stored that much, and goes on.
  void store(const JobId& id, uint64_t bytes) {
    submit(id, 1, {.settings = {{"task_retries", "0"}}});
    plan(id);
    finishTask(running.back(), 1, {.bytesOut = bytes});
  }

  void awaitVerdict() { pass(std::chrono::seconds(2)); }

  const Failure full{ErrorKind::DiskFull, "No space left on device"};
};

TEST_F(DiskPressureTest, TheLargestUserFailsByNameAndTheNextLargestIsSpared) {
  addNode("a", 3);
  store("small", kMiB);
  store("hog", 50 * kMiB);
  store("medium", 10 * kMiB);
  diskRoom["a"] = -static_cast<int64_t>(kMiB);
  awaitVerdict();
  EXPECT_THAT(statusOf("hog").failure.value().message, HasSubstr("job hog filled the work disk of node a"));
  awaitVerdict();
  diskRoom["a"] = 49 * kMiB;
  pass(std::chrono::seconds(10));
  EXPECT_EQ(stateOf("medium"), "RUNNING");
}

TEST_F(DiskPressureTest, AnInnocentTaskMeetsTheFullDiskBeforeTheHogHasReported) {
  addNode("a", 2);
  store("small", kMiB);
  store("hog", 0);
  plan("small");
  plan("hog");
  const Running hog = running.at(1);
  diskRoom["a"] = 60 * kMiB;
  failTask(running[0], full);
  pass(std::chrono::milliseconds(300));
  failTask(hog, full, 60 * kMiB);
  awaitVerdict();
  EXPECT_EQ(stateOf("hog"), "DISK_ERROR");
  finishTasks();
  EXPECT_EQ(sentTo<BlockOutput>("small").size(), 2U);
}

TEST_F(DiskPressureTest, TheLargestUserMovesToAnotherNodeIfItCan) {
  addNode("a", 2);
  store("small", kMiB);
  store("hog", 50 * kMiB);
  addNode("b");
  diskRoom["a"] = -1;
  awaitVerdict();
  EXPECT_THAT(core().ordersFor("a", {.jobs = {"small", "hog"}}).releaseJobs, ElementsAre("hog"));
  diskRoom["a"] = 50 * kMiB;
  awaitVerdict();
  plan("hog", 1, {0});
  finishTasks();
  EXPECT_THAT(statusOf("hog").blocks.at(1).nodes, ElementsAre("b"));
  EXPECT_EQ(statusOf("hog").blocks[0].attempts, 2U);
}

TEST_F(DiskPressureTest, NoJobPaysForADiskThatSomethingElseFilled) {
  addNode("a", 2);
  store("first", kMiB);
  store("second", 2 * kMiB);
  diskRoom["a"] = -static_cast<int64_t>(256 * kMiB);
  pass(std::chrono::seconds(10));
  EXPECT_EQ(stateOf("second"), "RUNNING");
}

TEST_F(DiskPressureTest, AQueueCapsEachOfItsJobs) {
  config.queues = {{.maxJobDisk = 10 * kMiB}};
  addNode("a", 3);
  store("within", 9 * kMiB);
  store("over", 11 * kMiB);
  store("writing", 9 * kMiB);
  EXPECT_THAT(statusOf("over").failure.value().message, HasSubstr("max_job_disk"));
  plan("writing");
  statsOf[running.at(0).container].spillBytes = 2 * kMiB;
  pass(kTickPeriod);
  EXPECT_EQ(stateOf("writing"), "DISK_ERROR");
  EXPECT_EQ(statusOf("within").diskBytes, 9 * kMiB);
}

}  // namespace
}  // namespace bobbin
