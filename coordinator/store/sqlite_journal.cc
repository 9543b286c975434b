#include "coordinator/store/sqlite_journal.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>

#include "common/log.h"
#include "coordinator/store/record_codec.h"
#include "coordinator/store/status_json.h"

namespace bobbin {
namespace {

constexpr const char* kFileName = "journal.sqlite";

constexpr std::array kSchema = {
    "CREATE TABLE IF NOT EXISTS starts (epoch INTEGER PRIMARY KEY AUTOINCREMENT)",
    "CREATE TABLE IF NOT EXISTS jobs (position INTEGER PRIMARY KEY, id BLOB UNIQUE NOT NULL, idempotency_key BLOB,"
    " submitted_at INTEGER NOT NULL, ended_at INTEGER, result_file BLOB, result_bytes INTEGER, summary BLOB,"
    " spec BLOB, detail BLOB)",
    "CREATE INDEX IF NOT EXISTS jobs_by_key ON jobs (idempotency_key)",
    "CREATE TABLE IF NOT EXISTS records (position INTEGER PRIMARY KEY, job BLOB NOT NULL, record BLOB NOT NULL)",
    "CREATE INDEX IF NOT EXISTS records_by_job ON records (job)",
};

void requireVersion(const fs::path& stateDir, uint64_t version) {
  if (version <= SqliteJournal::kFormatVersion) return;
  throw UsageError(
      fmt::format("the journal in {} has format version {}, from a newer Bobbin; this one reads up to version {}",
                  stateDir.string(), version, SqliteJournal::kFormatVersion));
}

}  // namespace

void SqliteJournal::requireKnownFormat(const fs::path& stateDir) {
  // Opening it with SQLite would already make files, so this reads `user_version` from the file's header.
  constexpr uint64_t kUserVersionOffset = 60;
  if (!fs::exists(stateDir / kFileName)) return;
  std::array<char, 4> bigEndian{};
  readAt(openFile(stateDir / kFileName, O_RDONLY), bigEndian, kUserVersionOffset);
  requireVersion(stateDir, __builtin_bswap32(std::bit_cast<uint32_t>(bigEndian)));
}

SqliteJournal::SqliteJournal(const CoordinatorConfig& config, std::function<void()> onJobFinished)
    : config_(config), onJobFinished_(std::move(onJobFinished)), database_(config.stateDir / kFileName) {
  database_.run("PRAGMA locking_mode = EXCLUSIVE");
  const uint64_t version = std::stoull(database_.run("PRAGMA user_version").at(0).at(0));
  requireVersion(config.stateDir, version);
  database_.run(config.sync ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = OFF");
  if (version == 0) {
    database_.run("PRAGMA auto_vacuum = INCREMENTAL");
    database_.run("BEGIN");
    for (const char* statement : kSchema) database_.run(statement);
    database_.run(fmt::format("PRAGMA user_version = {}", kFormatVersion));
    database_.run("COMMIT");
  }
  database_.run("PRAGMA journal_mode = WAL");
  database_.run(fmt::format("PRAGMA journal_size_limit = {}", 8 * kMiB));
  epoch_ = std::stoul(database_.run("INSERT INTO starts DEFAULT VALUES RETURNING epoch").at(0).at(0));
}

std::vector<JournaledJob> SqliteJournal::unfinishedJobs() {
  std::vector<JournaledJob> jobs;
  for (const auto& row :
       database_.run("SELECT id, spec, submitted_at FROM jobs WHERE ended_at IS NULL ORDER BY position")) {
    JournaledJob& job = jobs.emplace_back(AcceptedJob{row[0], JobSpec::fromJson(row[1]), std::stoll(row[2])});
    for (const auto& record : database_.run("SELECT record FROM records WHERE job = ? ORDER BY position", {row[0]})) {
      job.records.push_back(decodeRecord(record[0]));
    }
  }
  return jobs;
}

std::optional<Failure> SqliteJournal::write(bool durably) {
  if (waiting_.empty() && !(durably && unsynced_)) return std::nullopt;
  try {
    if (config_.sync) database_.run(durably ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
    database_.run("BEGIN");
    // A transaction that changes nothing would sync nothing.
    if (waiting_.empty()) database_.run(fmt::format("PRAGMA user_version = {}", kFormatVersion));
    for (const auto& step : waiting_) step();
    database_.run("COMMIT");
  } catch (const Error& error) {
    if (database_.inTransaction()) database_.run("ROLLBACK");
    return error.failure();
  }
  waiting_.clear();
  unsaved_.clear();
  unsynced_ = !durably;
  return std::nullopt;
}

void SqliteJournal::flush() { write(!unsaved_.empty()); }

void SqliteJournal::accept(const AcceptedJob& job) {
  waiting_.emplace_back([&] {
    database_.run("INSERT INTO jobs (id, idempotency_key, submitted_at, spec) VALUES (?, ?, ?, ?)",
                  {job.id, job.spec.idempotencyKey, job.submittedAt, job.spec.toJson()});
  });
  if (const std::optional<Failure> failure = write(true)) {
    waiting_.pop_back();
    throw Error(*failure);
  }
}

void SqliteJournal::append(const JobId& job, const JournalRecord& record) {
  waiting_.emplace_back([this, job, bytes = encodeRecord(record)] {
    database_.run("INSERT INTO records (job, record) VALUES (?, ?)", {job, bytes});
  });
  // Chosen sinks come by the thousand, and losing the last few costs only their reruns.
  if (!std::holds_alternative<SinkChosen>(record)) write(false);
}

void SqliteJournal::finish(const JobStatus& status) {
  std::error_code missing;
  const uintmax_t size = fs::file_size(status.resultPath, missing);
  unsaved_[status.id] = {dumpJson(summaryJson(status)), dumpJson(detailJson(status)),
                         fs::path(status.resultPath).filename()};
  waiting_.emplace_back(
      [this, id = status.id, endedAt = status.endedAt.value_or(0), bytes = missing ? 0 : static_cast<int64_t>(size)] {
        const FinishedJob& job = unsaved_.at(id);
        database_.run("DELETE FROM records WHERE job = ?", {id});
        database_.run(
            "UPDATE jobs SET ended_at = ?, summary = ?, detail = ?, result_file = ?, result_bytes = ?, spec = NULL "
            "WHERE id = ?",
            {endedAt, job.summaryJson, job.detailJson, job.resultFile, bytes, id});
      });
  if (const std::optional<Failure> failure = write(true)) {
    log::warn("cannot save a job's end yet", {{"job", status.id}, {"error", failure->message}});
  }
  onJobFinished_();
}

std::optional<JobId> SqliteJournal::findByIdempotencyKey(const std::string& key) {
  const auto rows = database_.run("SELECT id FROM jobs WHERE idempotency_key = ?", {key});
  return rows.empty() ? std::nullopt : std::optional(rows[0][0]);
}

std::optional<FinishedJob> SqliteJournal::findFinished(const JobId& id) {
  if (const auto held = unsaved_.find(id); held != unsaved_.end()) return held->second;
  auto rows =
      database_.run("SELECT summary, detail, result_file FROM jobs WHERE id = ? AND ended_at IS NOT NULL", {id});
  if (rows.empty()) return std::nullopt;
  return FinishedJob{std::move(rows[0][0]), std::move(rows[0][1]), std::move(rows[0][2])};
}

std::vector<std::pair<JobId, std::string>> SqliteJournal::recentJobs(uint32_t limit) {
  std::vector<std::pair<JobId, std::string>> jobs;
  for (const auto& row :
       database_.run("SELECT id, summary FROM jobs ORDER BY position DESC LIMIT ?", {int64_t{limit}})) {
    const auto held = unsaved_.find(row[0]);
    jobs.emplace_back(row[0], held == unsaved_.end() ? row[1] : held->second.summaryJson);
  }
  return jobs;
}

std::vector<JobId> SqliteJournal::expire() {
  // A client that has just seen its job end must still find it, whatever the limits.
  constexpr Duration kGrace = std::chrono::seconds(5);
  const WallMicros now = wallNow();
  const WallMicros settled = now - kGrace.count();
  std::vector<Database::Row> rows = database_.run(
      "DELETE FROM jobs WHERE ended_at < ?1 AND (ended_at < ?2 OR position NOT IN"
      " (SELECT position FROM jobs WHERE ended_at IS NOT NULL ORDER BY ended_at DESC LIMIT ?3)) RETURNING id",
      {settled, now - config_.historyAge.count(), int64_t{config_.historyJobs}});
  if (!rows.empty()) database_.run("PRAGMA incremental_vacuum");
  const auto withoutResult = database_.run(
      "UPDATE jobs SET result_file = NULL, result_bytes = 0 WHERE result_bytes > 0 AND ended_at < ?1 AND"
      " (ended_at < ?2 OR position IN (SELECT position FROM (SELECT position, sum(result_bytes) OVER"
      " (ORDER BY ended_at DESC) AS total FROM jobs WHERE result_bytes > 0) WHERE total > ?3)) RETURNING id",
      {settled, now - config_.resultsAge.count(),
       static_cast<int64_t>(std::min<uint64_t>(config_.resultsSize, INT64_MAX))});
  rows.insert(rows.end(), withoutResult.begin(), withoutResult.end());
  std::vector<JobId> jobs;
  jobs.reserve(rows.size());
  for (const auto& row : rows) jobs.push_back(row[0]);
  return jobs;
}

}  // namespace bobbin
