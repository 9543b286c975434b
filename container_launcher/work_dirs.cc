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
  constexpr uint64_t kInspectionsPerPruning = 5;
  if (inspecting_.exchange(true)) return;
  const bool prune = inspections_++ % kInspectionsPerPruning == 0;
  inBackground(inspector_, [this] { checkDisks(); });
  if (prune) inBackground(inspector_, [this, live = std::move(liveContainers)] { pruneLogs(live); });
  inBackground(inspector_, [this] { inspecting_ = false; });
}

void WorkDirs::checkDisks() {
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
