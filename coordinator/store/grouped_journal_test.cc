#include "coordinator/store/grouped_journal.h"

#include <gmock/gmock.h>

#include "coordinator/core/journal_progress.h"
#include "coordinator/store/testing/gated_store.h"

namespace bobbin {
namespace {

using Gate = GatedStore::Gate;

class GroupedJournalTest : public testing::Test {
 protected:
  GroupedJournalTest() { accept("job").get(); }

  std::future<void> accept(const JobId& id) {
    return journal->accept({id, std::make_shared<const JobSpec>(JobSpec{.sql = "SELECT 1"})});
  }

  void hear(const Event& event) {
    const std::lock_guard lock(mutex_);
    if (const auto* synced = std::get_if<JournalSynced>(&event)) progress_.handle(*synced);
    if (const auto* failed = std::get_if<JournalFailed>(&event)) progress_.handle(*failed);
    heard_.notify_all();
  }

  void awaitDurable(JournalPosition position) {
    std::unique_lock lock(mutex_);
    heard_.wait(lock, [&] { return progress_.isDurable(position); });
  }

  std::string awaitFailure(JournalPosition position) {
    std::unique_lock lock(mutex_);
    heard_.wait(lock, [&] { return progress_.failureAt(position) != nullptr; });
    return progress_.failureAt(position)->message;
  }

  /// Each stored record is a BlocksDropped, and this gives their numbers.
  std::vector<BlockId> stored() {
    std::vector<BlockId> numbers;
    const std::vector<JournaledJob> jobs = store.unfinishedJobs();
    for (const JournalRecord& record : jobs.at(0).records) numbers.push_back(std::get<BlocksDropped>(record).first);
    return numbers;
  }

 private:
  std::mutex mutex_;
  std::condition_variable heard_;
  JournalProgress progress_;

 protected:
  ScratchState state;
  GatedStore store{state.config};
  std::optional<GroupedJournal> journal{std::in_place, store, [this](const Event& event) { hear(event); }};
};

TEST_F(GroupedJournalTest, WritesThatComeDuringASyncShareTheNext) {
  const size_t before = store.syncs();
  store.set(Gate::Closed);
  JournalPosition last = journal->sync();
  store.awaitHeldWrite();
  for (BlockId number = 0; number < 100; ++number) {
    journal->append("job", BlocksDropped{number});
    last = journal->sync();
  }
  store.set(Gate::Open);
  awaitDurable(last);
  EXPECT_EQ(store.syncs(), before + 2);
  EXPECT_EQ(stored().size(), 100U);
}

TEST_F(GroupedJournalTest, WritesWaitInOrderWhileTheStoreFails) {
  for (const Gate gate : {Gate::Failing, Gate::LosingReplies}) {
    store.set(gate);
    journal->append("job", BlocksDropped{1});
    EXPECT_THAT(awaitFailure(journal->sync()), testing::Not(testing::IsEmpty()));
    journal->append("job", BlocksDropped{2});
    const JournalPosition position = journal->sync();
    awaitFailure(position);
    store.set(Gate::Open);
    awaitDurable(position);
  }
  EXPECT_THAT(stored(), testing::ElementsAre(1, 2, 1, 2));
}

TEST_F(GroupedJournalTest, AJobWhoseClientHeardOfAFailureIsNeverResumed) {
  for (const Gate gate : {Gate::Failing, Gate::LosingReplies}) {
    store.set(gate);
    EXPECT_THROW(accept("refused").get(), Error);
    store.set(Gate::Open);
    awaitDurable(journal->sync());
    EXPECT_EQ(store.unfinishedJobs().size(), 1U);
  }
}

TEST_F(GroupedJournalTest, AJobsEndCanBeFoundBeforeTheStoreHasIt) {
  store.set(Gate::Failing);
  journal->finish({.id = "job", .spec = std::make_shared<const JobSpec>(), .state = "KILLED", .endedAt = 1});
  const JournalPosition position = journal->sync();
  awaitFailure(position);
  EXPECT_TRUE(journal->findUnwritten("job"));
  EXPECT_FALSE(store.findFinished("job"));
  store.set(Gate::Open);
  awaitDurable(position);
  EXPECT_FALSE(journal->findUnwritten("job"));
  EXPECT_THAT(store.findFinished("job").value().summaryJson, testing::HasSubstr("KILLED"));
}

TEST_F(GroupedJournalTest, StoppingWritesWhatLingers) {
  journal->append("job", SinkChosen{});
  journal.reset();
  EXPECT_EQ(store.unfinishedJobs().at(0).records.size(), 1U);
}

}  // namespace
}  // namespace bobbin
