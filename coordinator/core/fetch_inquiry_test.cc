#include "coordinator/core/testing/rig.h"

namespace bobbin {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Three nodes, each with one output and one task that reads all three.
class FetchInquiryTest : public Rig {
 protected:
  FetchInquiryTest() {
    for (const char* node : {"a", "b", "c"}) addNode(node);
    submit("job", 1, {.settings = {{"task_retries", "0"}}});
    plan("job", 3);
    for (const Running& task : running) outputOn_[task.node] = task.attempt;
    finishTasks();
    plan("job", 3, {0});
  }

  void failFetch(const NodeName& reader, const NodeName& holder) {
    const auto task = std::ranges::find(running, reader, &Running::node);
    ASSERT_NE(task, running.end());
    failTask(*task, {ErrorKind::FetchFailed, "it does not answer", outputOn_.at(holder)});
  }

  std::vector<NodeName> excluded() {
    std::vector<NodeName> names;
    for (const auto& [name, node] : core().resources().nodes()) {
      if (node.excludedUntil) names.push_back(name);
    }
    return names;
  }

  uint32_t rerunsOnceFinished() {
    finishTasks();
    EXPECT_EQ(sentTo<BlockOutput>("job").size(), 2U);
    return statusOf("job").blocks[0].attempts - 3;
  }

 private:
  std::map<NodeName, AttemptId> outputOn_;
};

TEST_F(FetchInquiryTest, TheReaderReachesNobody) {
  reaches = [](const NodeName& from, const NodeName&) { return from != "c"; };
  failFetch("c", "a");
  EXPECT_THAT(excluded(), ElementsAre("c"));
  EXPECT_EQ(rerunsOnceFinished(), 0U);
}

TEST_F(FetchInquiryTest, NobodyReachesTheHolder) {
  reaches = [](const NodeName&, const NodeName& holder) { return holder != "a"; };
  failFetch("c", "a");
  EXPECT_THAT(excluded(), ElementsAre("a"));
  EXPECT_EQ(rerunsOnceFinished(), 1U);
}

TEST_F(FetchInquiryTest, TheFaultHasPassed) {
  failFetch("c", "a");
  EXPECT_THAT(excluded(), IsEmpty());
  EXPECT_EQ(rerunsOnceFinished(), 0U);
}

TEST_F(FetchInquiryTest, TheHoldersPortAnswersButItsFetchesKeepFailing) {
  for (int tries = 0; tries < 3; ++tries) failFetch("c", "a");
  EXPECT_THAT(excluded(), ElementsAre("a"));
}

}  // namespace
}  // namespace bobbin
