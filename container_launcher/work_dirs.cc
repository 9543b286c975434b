#include "container_launcher/work_dirs.h"

#include <fmt/format.h>

#include "common/invariant.h"
#include "common/log.h"
#include "common/secret.h"
#include "common/text.h"

namespace bobbin {
namespace {

std::string problemOf(const fs::path& directory, uint64_t minFreeSpace) {
  try {
    fs::create_directories(directory / "shuffle");
    if (const uint64_t room = freeBytes(directory); room < minFreeSpace) {
      return fmt::format("{} has {} free, below min_free_space", directory.string(), formatBytes(room));
    }
    replaceFile(directory / "probe", "writable\n");
    fs::remove(directory / "probe");
    return "";
  } catch (const std::system_error& error) {
    return fmt::format("cannot write to {}: {}", directory.string(), error.code().message());
  }
}

/// Files come and go meanwhile, and one that has gone counts for nothing.
std::vector<DiskUse> measureJobs(const std::vector<fs::path>& shuffleRoots) {
  std::map<JobId, uint64_t> bytes;
  for (const fs::path& root : shuffleRoots) {
    std::error_code gone;
    for (fs::recursive_directory_iterator file(root, gone), end; file != end; file.increment(gone)) {
      const uintmax_t size = file->file_size(gone);
      if (!gone) bytes[*file->path().lexically_relative(root).begin()] += size;
    }
  }
  std::vector<DiskUse> use;
  for (const auto& [job, total] : bytes) use.push_back({job, total});
  return use;
}

void removeUnfinishedOutput(const fs::path& shuffle) {
  std::vector<fs::path> partial;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(shuffle)) {
    if (entry.path().extension() == ".partial") partial.push_back(entry.path());
  }
  for (const fs::path& path : partial) removeTree(path);
}

}  // namespace

WorkDirs::WorkDirs(const AgentConfig& config) : config_(config), problems_(config.workDirs.size()) {
  invariant(!config.workDirs.empty(), "an agent has a work directory");
  for (const fs::path& directory : config.workDirs) {
    locks_.push_back(lockDirectory(directory, "agent"));
    removeTree(directory / "spill");
    fs::create_directories(directory / "shuffle");
    removeUnfinishedOutput(directory / "shuffle");
    for (const fs::directory_entry& job : fs::directory_iterator(directory / "shuffle"))
      jobs_.insert(job.path().filename());
    if (!fs::exists(directory / "storage-id")) replaceFile(directory / "storage-id", randomHex(8));
    storageId_ += readFile(directory / "storage-id");
  }
  checkDisks();
}

std::vector<fs::path> WorkDirs::shuffleRoots() const {
  std::vector<fs::path> roots;
  for (const fs::path& directory : config_.workDirs) roots.push_back(directory / "shuffle");
  return roots;
}

fs::path WorkDirs::logOf(const ContainerId& container) const {
  return config_.workDirs.front() / "logs" / (container + ".log");
}

fs::path WorkDirs::chooseFor(const JobId& job) {
  invariant(isSafeId(job), "a job's id is a plain file name, since its directory will be removed");
  jobs_.insert(job);
  const std::lock_guard lock(mutex_);
  for (size_t tries = 0; tries < problems_.size(); ++tries) {
    turn_ = (turn_ + 1) % problems_.size();
    if (problems_[turn_].empty()) break;
  }
  return config_.workDirs[turn_];
}

void WorkDirs::removeJob(const JobId& job) {
  if (jobs_.erase(job) == 0) return;
  for (const fs::path& root : shuffleRoots()) remove(root / job);
}

void WorkDirs::removeExchange(const JobId& job, BlockId block) {
  if (!jobs_.contains(job)) return;
  for (const fs::path& root : shuffleRoots()) remove(root / job / std::to_string(block));
}

void WorkDirs::remove(const fs::path& path) {
  inBackground(remover_, [path] { removeTree(path); });
}

void WorkDirs::inspect(std::set<ContainerId> liveContainers) {
  constexpr uint64_t kInspectionsPerPruning = 10;
  if (inspecting_.exchange(true)) return;
  const bool prune = inspections_++ % kInspectionsPerPruning == 0;
  inBackground(inspector_, [this] { checkDisks(); });
  if (prune) inBackground(inspector_, [this, live = std::move(liveContainers)] { pruneLogs(live); });
  inBackground(inspector_, [this] { inspecting_ = false; });
}

void WorkDirs::measureRoom() {
  // Even with no reserve, a disk that cannot take a file is short.
  const auto reserve = static_cast<int64_t>(std::clamp<uint64_t>(config_.minFreeSpace, 64 * kKiB, INT64_MAX / 1024));
  int64_t room = 0;
  for (const fs::path& directory : config_.workDirs) {
    std::error_code unreadable;
    const fs::space_info space = fs::space(directory, unreadable);
    if (!unreadable) room += static_cast<int64_t>(space.available) - reserve;
  }
  std::vector<DiskUse> use = room < 0 ? measureJobs(shuffleRoots()) : std::vector<DiskUse>();
  const std::lock_guard lock(mutex_);
  room_ = room;
  use_ = std::move(use);
}

std::vector<DiskUse> WorkDirs::use() const {
  const std::lock_guard lock(mutex_);
  return use_;
}

void WorkDirs::checkDisks() {
  measureRoom();
  for (size_t index = 0; index < config_.workDirs.size(); ++index) {
    const std::string problem = problemOf(config_.workDirs[index], config_.minFreeSpace);
    const std::lock_guard lock(mutex_);
    if (problem.empty() != problems_[index].empty()) {
      log::warn(problem.empty() ? "a work directory has recovered" : "a work directory is unhealthy",
                {{"directory", config_.workDirs[index].string()}, {"problem", problem}});
    }
    problems_[index] = problem;
  }
}

std::string WorkDirs::problem() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(problems_, &std::string::empty) ? "" : join(problems_, "; ");
}

void WorkDirs::pruneLogs(const std::set<ContainerId>& liveContainers) const {
  std::multimap<fs::file_time_type, fs::directory_entry, std::greater<>> newestFirst;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(logOf("").parent_path(), missing)) {
    newestFirst.emplace(entry.last_write_time(), entry);
  }
  uint64_t total = 0;
  for (const auto& [time, entry] : newestFirst) {
    // However short, a log takes a block of the disk.
    total += std::max<uint64_t>(entry.file_size(), 4 * kKiB);
    const bool expired = total > config_.logsSize || fs::file_time_type::clock::now() - time > config_.logsAge;
    if (expired && !liveContainers.contains(entry.path().stem())) removeTree(entry.path());
  }
}

}  // namespace bobbin
