#pragma once

#include <functional>

#include "conf/config.h"
#include "coordinator/core/ports.h"
#include "coordinator/store/database.h"

namespace bobbin {

/// What is kept of a job that has ended.
struct FinishedJob {
  std::string summaryJson;
  std::string detailJson;
  /// The name of its result in the job's directory; empty if it has none, or it has expired.
  std::string resultFile;
};

/// The running jobs' records and the finished jobs' history, in `state_dir/journal.sqlite`. While the disk refuses
/// writes they wait in memory, in order. For the core's thread.
class SqliteJournal : public Journal {
 public:
  static constexpr uint32_t kFormatVersion = 1;

  /// Throws a UsageError, touching nothing, if a newer version wrote the state directory.
  static void requireKnownFormat(const fs::path& stateDir);

  SqliteJournal(const CoordinatorConfig& config, std::function<void()> onJobFinished);

  uint32_t epoch() const { return epoch_; }
  std::vector<JournaledJob> unfinishedJobs();
  /// Durable when it returns; throws if the disk refuses.
  void accept(const AcceptedJob& job);

  void append(const JobId& job, const JournalRecord& record) override;
  std::optional<Failure> sync() override { return write(true); }
  void finish(const JobStatus& status) override;
  /// Hands waiting records to the operating system.
  void flush();

  std::optional<JobId> findByIdempotencyKey(const std::string& key);
  std::optional<FinishedJob> findFinished(const JobId& id);
  /// Newest first, each with its summary, which is empty for a job that has not ended.
  std::vector<std::pair<JobId, std::string>> recentJobs(uint32_t limit);

  /// Applies the limits on history and results, and returns the jobs whose files must go.
  std::vector<JobId> expire();

 private:
  std::optional<Failure> write(bool durably);

  const CoordinatorConfig& config_;
  const std::function<void()> onJobFinished_;
  Database database_;
  uint32_t epoch_ = 0;
  std::vector<std::function<void()>> waiting_;
  std::map<JobId, FinishedJob> unsaved_;
  /// Whether something was committed without a sync.
  bool unsynced_ = false;
};

}  // namespace bobbin
