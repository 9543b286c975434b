#pragma once

#include <mutex>

#include "conf/config.h"
#include "coordinator/store/database.h"
#include "coordinator/store/result_retention.h"
#include "coordinator/store/store.h"

namespace bobbin {

/// The Store in `state_dir/journal.sqlite`. sqlite_schema.h has its tables and their migrations.
class SqliteStore : public Store {
 public:
  /// Throws a UsageError, touching nothing, if a newer version wrote the state directory.
  static void requireKnownFormat(const fs::path& stateDir);

  explicit SqliteStore(const CoordinatorConfig& config);

  uint32_t epoch() const override { return epoch_; }
  std::vector<JournaledJob> unfinishedJobs() override;
  void write(std::span<const StoreWrite> batch, Durability durability) override;
  std::vector<JobId> expire() override;
  std::vector<JobId> evictResults(uint64_t shortage, uint64_t newcomerBytes) override;
  std::optional<KeyedJob> findByIdempotencyKey(const std::string& user, const std::string& key) override;
  std::optional<FinishedJob> findFinished(const JobId& id) override;
  std::vector<std::pair<JobId, std::string>> recentJobs(uint32_t limit, const std::string& user) override;
  std::vector<User> users() override;
  void putUser(const User& user) override;
  void removeUser(const std::string& name) override;

 private:
  void apply(const JobId& job, const AcceptedJob& accepted);
  void apply(const JobId& job, const StoreWrite::Withdrawal& withdrawal);
  void apply(const JobId& job, const JournalRecord& record);
  void apply(const JobId& job, const std::shared_ptr<const JobStatus>& status);
  std::vector<Database::Row> lookUp(const std::string& sql, const std::vector<Database::Argument>& arguments);

  void changeDurably(const std::string& sql, const std::vector<Database::Argument>& arguments);

  // These need `writing_`.
  std::vector<KeptResult> keptResults();
  std::vector<JobId> forgetResults(const std::vector<KeptResult>& results);

  const CoordinatorConfig& config_;
  uint32_t epoch_ = 0;
  std::mutex writing_;
  Database writer_;
  std::mutex reading_;
  Database reader_;
};

}  // namespace bobbin
