#include <fmt/format.h>

#include "coordinator/core/job.h"

namespace bobbin {
namespace {

constexpr size_t kMaxAttemptsListed = 2000;

void add(TaskStats& total, const TaskStats& task) {
  total.rowsIn += task.rowsIn;
  total.bytesFetched += task.bytesFetched;
  total.rowsOut += task.rowsOut;
  total.bytesOut += task.bytesOut;
  total.spillBytes += task.spillBytes;
  total.cpuMicros += task.cpuMicros;
  total.rowsBypassed += task.rowsBypassed;
  total.peakMemoryBytes = std::max(total.peakMemoryBytes, task.peakMemoryBytes);
}

TaskStats latestStats(const Task& task) {
  if (const auto& output = task.output()) return output->stats;
  return task.attempts().empty() ? TaskStats{} : task.attempts().back().status().stats;
}

/// `ifUnfinished` is the state of a block that its job's end overtook, or null while the job runs.
BlockStatus statusOf(const SubQuery& block, const char* ifUnfinished) {
  const BlockSpec& spec = block.spec();
  BlockStatus status{spec.id,
                     spec.statement,
                     "",
                     spec.description,
                     {block.inputs().begin(), block.inputs().end()},
                     spec.partitionCount,
                     static_cast<uint32_t>(spec.tasks.size())};
  const bool reported = block.reported() && !block.isWanted();
  std::set<NodeName> nodes;
  uint64_t mostRows = 0;
  for (const Task& task : block.tasks()) {
    const bool lostButUnneeded = task.state() == Task::State::Dormant && (reported || task.output());
    if (task.state() == Task::State::Succeeded || lostButUnneeded) ++status.tasksSucceeded;
    if (task.state() == Task::State::Running) ++status.tasksRunning;
    status.attempts += task.attemptCount();
    const TaskStats stats = latestStats(task);
    add(status.stats, stats);
    mostRows = std::max(mostRows, stats.rowsIn);
    if (const auto& output = task.output()) nodes.insert(output->node);
    for (const TaskAttempt& attempt : task.attempts()) {
      const AttemptStatus& run = attempt.status();
      nodes.insert(run.node);
      status.startedAt = std::min(status.startedAt.value_or(run.startedAt), run.startedAt);
      status.endedAt = std::max(status.endedAt, run.endedAt);
    }
  }
  status.nodes.assign(nodes.begin(), nodes.end());
  if (status.stats.rowsBypassed > 0) {
    status.description.decisions.push_back(std::to_string(status.stats.rowsBypassed) +
                                           " rows skipped the partial step, as their keys hardly repeat");
  }
  if (status.stats.rowsIn > 0) {
    status.skew = static_cast<double>(mostRows) * status.tasks / static_cast<double>(status.stats.rowsIn);
  }

  if (status.tasksSucceeded == status.tasks) {
    status.state = "SUCCEEDED";
  } else if (ifUnfinished) {
    status.state = ifUnfinished;
  } else {
    status.state = status.attempts > 0 ? "RUNNING" : "WAITING";
    status.endedAt.reset();
  }
  return status;
}

std::vector<AttemptStatus> listAttempts(const BlockTable& blocks, BlockId first) {
  std::vector<const AttemptStatus*> all;
  for (const SubQuery& block : blocks.from(first)) {
    for (const Task& task : block.tasks()) {
      for (const TaskAttempt& attempt : task.attempts()) all.push_back(&attempt.status());
    }
  }
  if (all.size() > kMaxAttemptsListed) {
    std::ranges::stable_partition(all,
                                  [](const AttemptStatus* a) { return std::string_view(a->state) != "SUCCEEDED"; });
    all.resize(kMaxAttemptsListed);
  }
  std::ranges::sort(all, {}, [](const AttemptStatus* attempt) { return attempt->id.number; });
  std::vector<AttemptStatus> attempts;
  attempts.reserve(all.size());
  for (const AttemptStatus* attempt : all) attempts.push_back(*attempt);
  return attempts;
}

}  // namespace

std::string Job::waitingFor() const {
  if (commit_) {
    if (std::string reason = commit_->waitingFor(); !reason.empty()) return reason;
  }
  const Failure* unjournaled = context_.journalProgress.failureAt(awaited_);
  if (state_ == State::Ending && unjournaled) return "its end cannot be journaled yet: " + unjournaled->message;
  if (trial_ == Trial::UnderWay && state_ <= State::Running) return "no node is available";
  const QueueConfig& queue = queue_.config;
  if (state_ == State::Queued && waitingFor_.empty()) {
    return fmt::format("the queue {} is at its max_running_jobs of {}", queue.name, queue.maxRunningJobs);
  }
  return waitingFor_;
}

Reply Job::reply() const {
  return {.failure = failure_,
          .warnings = warnings_.all(),
          .report = report_,
          .resultPath = failure_ || results_.empty() ? "" : results_.rbegin()->second.collectedPath,
          .hasPublished = progress_.hasPublished()};
}

JobStatus Job::status(bool withDetail) const {
  const bool isOnTrial = trial_ == Trial::UnderWay && state_ <= State::Running && progress_.nextIndex() == 0;
  const bool seemsQueued = isOnTrial || (state_ == State::Queued && progress_.statements().empty());
  const char* state = seemsQueued ? "QUEUED" : "RUNNING";
  JobStatus status{id(), accepted_.spec, queue_.config.name, state, waitingFor(), accepted_.submittedAt};
  if (state_ >= State::Ending && !failure_ && !results_.empty()) {
    status.resultPath = results_.rbegin()->second.collectedPath;
    status.resultRows = results_.rbegin()->second.rows;
  }
  status.user = accepted_.owner.user;
  status.connection = accepted_.connection;
  status.hasPublished = progress_.hasPublished();
  status.warnings = warnings_.all();
  status.diskBytes = state_ < State::Cleaning ? diskBytes() : 0;
  status.peakDiskBytes = std::max(peakDiskBytes_, status.diskBytes);
  if (!withDetail) return status;

  status.statements = progress_.statements();
  for (const auto& [statement, result] : results_) {
    if (status.resultPath.empty()) break;
    status.statements.at(statement).resultPath = result.collectedPath;
    status.statements.at(statement).resultRows = result.rows;
  }
  const BlockTable& blocks = session_.blocks();
  for (const SubQuery& block : blocks.from(firstBlock_)) {
    const bool failedHere = failureSite_ && failureSite_->attempt.id.block == block.id();
    const char* ifUnfinished = failedHere ? "FAILED" : "KILLED";
    status.blocks.push_back(statusOf(block, state_ >= State::Ending || block.isClosed() ? ifUnfinished : nullptr));
  }
  status.attempts = listAttempts(blocks, firstBlock_);
  return status;
}

}  // namespace bobbin
