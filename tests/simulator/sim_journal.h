#pragma once

#include <deque>

#include "coordinator/core/ports.h"
#include "tests/simulator/timeline.h"

namespace bobbin::sim {

/// The journal, which outlasts the coordinator. Its syncs are late, it fails for a while, a write that is reported as
/// failed may have landed, and a crash loses any end of what was not synced.
class SimJournal : public Journal {
 public:
  explicit SimJournal(Timeline& time) : time_(time) {}

  /// A new start of the coordinator takes over, and hears of syncs through `deliver`.
  void open(std::function<void(const Event&)> deliver);
  void crash();
  void failFor(Duration duration);
  /// Makes every write durable at once.
  void flush() { makeDurable(last_); }
  void accept(const AcceptedJob& job);

  void append(const JobId& job, const JournalRecord& record) override;
  void finish(JobStatus status) override;
  JournalPosition sync() override;

  bool hasEverFailed() const { return failsUntil_ != TimePoint(); }

  Duration longestSync = 5ms;
  /// What is durable.
  std::vector<JournaledJob> unfinished;
  std::map<JobId, JobStatus> history;

 private:
  struct Write {
    JournalPosition position = 0;
    JobId job;
    std::variant<JournalRecord, JobStatus> change;
  };

  void beginSync();
  void endSync(JournalPosition upTo);
  void makeDurable(JournalPosition upTo);

  Timeline& time_;
  std::function<void(const Event&)> deliver_;
  std::deque<Write> unsynced_;
  JournalPosition last_ = 0;
  JournalPosition wanted_ = 0;
  /// Set while a sync is under way. Dropping it forgets that sync.
  std::shared_ptr<JournalPosition> syncing_;
  TimePoint failsUntil_;
};

}  // namespace bobbin::sim
