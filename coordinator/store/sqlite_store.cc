#include "coordinator/store/sqlite_store.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>
#include <set>

#include "coordinator/store/record_codec.h"
#include "coordinator/store/sqlite_schema.h"

namespace bobbin {
namespace {

constexpr const char* kFileName = "journal.sqlite";
/// A client that has just seen its job end must still find it and its result, whatever the limits.
constexpr Duration kGrace = std::chrono::seconds(5);

bool isInGrace(const KeptResult& result) { return result.endedAt >= wallNow() - kGrace.count(); }

void requireVersion(const fs::path& stateDir, uint64_t version) {
  if (version <= kJournalFormat) return;
  throw UsageError(
      fmt::format("the journal in {} has format version {}, from a newer Bobbin; this one reads up to version {}",
                  stateDir.string(), version, kJournalFormat));
}

}  // namespace

void SqliteStore::requireKnownFormat(const fs::path& stateDir) {
  // Opening it with SQLite would already make files, so this reads `user_version` from the file's header.
  constexpr uint64_t kUserVersionOffset = 60;
  if (!fs::exists(stateDir / kFileName)) return;
  std::array<char, 4> bigEndian{};
  readAt(openFile(stateDir / kFileName, O_RDONLY), bigEndian, kUserVersionOffset);
  requireVersion(stateDir, __builtin_bswap32(std::bit_cast<uint32_t>(bigEndian)));
}

SqliteStore::SqliteStore(const CoordinatorConfig& config)
    : config_(config), writer_(config.stateDir / kFileName), reader_(config.stateDir / kFileName) {
  const uint64_t format = std::stoull(writer_.run("PRAGMA user_version").at(0).at(0));
  requireVersion(config.stateDir, format);
  writer_.run(config.sync ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = OFF");
  migrateJournal(writer_, format);
  writer_.run("PRAGMA journal_mode = WAL");
  writer_.run(fmt::format("PRAGMA journal_size_limit = {}", 8 * kMiB));
  epoch_ = std::stoul(writer_.run("INSERT INTO starts DEFAULT VALUES RETURNING epoch").at(0).at(0));
}

void SqliteStore::write(std::span<const StoreWrite> batch, Durability durability) {
  const std::lock_guard lock(writing_);
  if (config_.sync) {
    writer_.run(durability == Durability::Synced ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
  }
  writer_.transact([&] {
    const std::string before = writer_.run("SELECT total_changes()")[0][0];
    for (const StoreWrite& each : batch) std::visit([&](const auto& change) { apply(each.job, change); }, each.change);
    // A transaction that changes nothing would sync nothing.
    if (writer_.run("SELECT total_changes()")[0][0] == before) {
      writer_.run(fmt::format("PRAGMA user_version = {}", kJournalFormat));
    }
  });
}

void SqliteStore::apply(const JobId& job, const AcceptedJob& accepted) {
  const JobSpec& spec = *accepted.spec;
  writer_.run(
      "INSERT INTO jobs (id, idempotency_key, work, submitted_at, spec, connection, user, grants) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      {job, spec.idempotencyKey, spec.workDigest(), accepted.submittedAt, spec.toJson(), accepted.connection,
       accepted.owner.user, encodeGrants(accepted.owner.paths)});
}

void SqliteStore::apply(const JobId& job, const StoreWrite::Withdrawal&) {
  writer_.run("DELETE FROM jobs WHERE id = ?", {job});
}

void SqliteStore::apply(const JobId& job, const JournalRecord& record) {
  writer_.run("INSERT INTO records (job, record) VALUES (?, ?)", {job, encodeRecord(record)});
}

void SqliteStore::apply(const JobId& job, const std::shared_ptr<const JobStatus>& status) {
  std::set<std::string> results{status->resultPath};
  for (const StatementStatus& statement : status->statements) results.insert(statement.resultPath);
  int64_t resultBytes = 0;
  for (const std::string& path : results) {
    std::error_code missing;
    const uintmax_t size = fs::file_size(path, missing);
    resultBytes += missing ? 0 : static_cast<int64_t>(size);
  }
  const FinishedJob finished = toFinishedJob(*status);
  if (finished.resultFile.empty()) resultBytes = 0;
  writer_.run("DELETE FROM records WHERE job = ?", {job});
  writer_.run(
      "UPDATE jobs SET ended_at = ?, summary = ?, detail = ?, result_file = ?, result_bytes = ?, spec = NULL "
      "WHERE id = ?",
      {status->endedAt.value_or(0), finished.summaryJson, finished.detailJson, finished.resultFile, resultBytes, job});
}

std::vector<Database::Row> SqliteStore::lookUp(const std::string& sql,
                                               const std::vector<Database::Argument>& arguments) {
  const std::lock_guard lock(reading_);
  return reader_.run(sql, arguments);
}

std::vector<JournaledJob> SqliteStore::unfinishedJobs() {
  std::vector<JournaledJob> jobs;
  for (const auto& row : lookUp(
           "SELECT id, spec, submitted_at, connection, user, grants FROM jobs WHERE ended_at IS NULL ORDER BY position",
           {})) {
    const auto spec = std::make_shared<const JobSpec>(JobSpec::fromJson(row[1]));
    JournaledJob& job =
        jobs.emplace_back(AcceptedJob{row[0], spec, std::stoll(row[2]), row[3], {row[4], decodeGrants(row[5])}});
    for (const auto& record : lookUp("SELECT record FROM records WHERE job = ? ORDER BY position", {row[0]})) {
      job.records.push_back(decodeRecord(record[0]));
    }
  }
  return jobs;
}

std::optional<KeyedJob> SqliteStore::findByIdempotencyKey(const std::string& user, const std::string& key) {
  const auto rows = lookUp(
      "SELECT id, work FROM jobs WHERE idempotency_key = ? AND user = ? ORDER BY position DESC LIMIT 1", {key, user});
  return rows.empty() ? std::nullopt : std::optional(KeyedJob{rows[0][0], rows[0][1]});
}

std::optional<FinishedJob> SqliteStore::findFinished(const JobId& id) {
  auto rows = lookUp("SELECT summary, detail, result_file FROM jobs WHERE id = ? AND ended_at IS NOT NULL", {id});
  if (rows.empty()) return std::nullopt;
  return FinishedJob{std::move(rows[0][0]), std::move(rows[0][1]), std::move(rows[0][2])};
}

std::vector<std::pair<JobId, std::string>> SqliteStore::recentJobs(uint32_t limit, const std::string& user) {
  std::vector<std::pair<JobId, std::string>> jobs;
  for (auto& row :
       lookUp("SELECT id, summary FROM jobs WHERE is_listed AND (?2 OR user = ?3) ORDER BY position DESC LIMIT ?1",
              {int64_t{limit}, int64_t{user.empty()}, user})) {
    jobs.emplace_back(std::move(row[0]), std::move(row[1]));
  }
  return jobs;
}

std::vector<User> SqliteStore::users() {
  std::vector<User> users;
  for (const auto& row : lookUp("SELECT record FROM users", {})) users.push_back(decodeUser(row[0]));
  return users;
}

void SqliteStore::changeDurably(const std::string& sql, const std::vector<Database::Argument>& arguments) {
  const std::lock_guard lock(writing_);
  if (config_.sync) writer_.run("PRAGMA synchronous = FULL");
  writer_.run(sql, arguments);
}

void SqliteStore::putUser(const User& user) {
  changeDurably("INSERT OR REPLACE INTO users (name, record) VALUES (?, ?)", {user.name, encodeUser(user)});
}

void SqliteStore::removeUser(const std::string& name) { changeDurably("DELETE FROM users WHERE name = ?", {name}); }

std::vector<JobId> SqliteStore::expire() {
  const WallMicros now = wallNow();
  const WallMicros pastGrace = now - kGrace.count();
  const std::lock_guard lock(writing_);
  // A key outlasts `history_jobs`, so that a late repeat still finds its job, if without the bulky parts.
  writer_.run(
      "UPDATE jobs SET is_listed = 0, detail = json_set(CAST(detail AS TEXT), '$.blocks', json('[]'), '$.attempts',"
      " json('[]')) WHERE is_listed AND ended_at < ?1 AND position NOT IN"
      // Scripts count apart, or a dashboard's statements would push last night's job out in seconds.
      " (SELECT position FROM (SELECT position, row_number() OVER (PARTITION BY coalesce(length(connection), 0) = 0"
      " ORDER BY ended_at DESC) AS place FROM jobs WHERE ended_at IS NOT NULL) WHERE place <= ?2)",
      {pastGrace, int64_t{config_.historyJobs}});
  std::vector<Database::Row> rows = writer_.run(
      "DELETE FROM jobs WHERE ended_at < ?1 OR (NOT is_listed AND coalesce(length(idempotency_key), 0) = 0) RETURNING "
      "id",
      {std::min(pastGrace, now - config_.historyAge.count())});
  if (!rows.empty()) writer_.run("PRAGMA incremental_vacuum");
  const auto aged = writer_.run(
      "UPDATE jobs SET result_file = NULL, result_bytes = 0 WHERE result_bytes > 0 AND ended_at < ? RETURNING id",
      {std::min(pastGrace, now - config_.resultsAge.count())});
  rows.insert(rows.end(), aged.begin(), aged.end());

  // One that is over the budget but in its grace goes later, and no other goes in its place.
  std::vector<KeptResult> over = resultsOverBudget(keptResults(), config_.resultsSize);
  std::erase_if(over, isInGrace);
  std::vector<JobId> jobs = forgetResults(over);
  for (const auto& row : rows) jobs.push_back(row[0]);
  return jobs;
}

std::vector<JobId> SqliteStore::evictResults(uint64_t shortage, uint64_t newcomerBytes) {
  const std::lock_guard lock(writing_);
  const std::vector<KeptResult> victims = resultsToMakeRoom(keptResults(), shortage, newcomerBytes);
  if (std::ranges::any_of(victims, isInGrace)) return {};
  return forgetResults(victims);
}

std::vector<KeptResult> SqliteStore::keptResults() {
  std::vector<KeptResult> results;
  for (auto& row : writer_.run("SELECT id, result_bytes, ended_at FROM jobs WHERE result_bytes > 0")) {
    results.push_back({std::move(row[0]), std::stoull(row[1]), std::stoll(row[2])});
  }
  return results;
}

std::vector<JobId> SqliteStore::forgetResults(const std::vector<KeptResult>& results) {
  std::vector<JobId> jobs;
  if (results.empty()) return jobs;
  writer_.transact([&] {
    for (const KeptResult& result : results) {
      writer_.run("UPDATE jobs SET result_file = NULL, result_bytes = 0 WHERE id = ?", {result.job});
      jobs.push_back(result.job);
    }
  });
  return jobs;
}

}  // namespace bobbin
