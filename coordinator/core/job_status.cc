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
  const bool reported = block.state() == SubQuery::State::Succeeded;
  std::set<NodeName> nodes;
  uint64_t mostRows = 0;
  for (const Task& task : block.tasks()) {
    const bool atRest = task.state() == Task::State::Dormant && (reported || task.output());
    status.tasksSucceeded += task.state() == Task::State::Succeeded || atRest ? 1 : 0;
    status.tasksRunning += task.state() == Task::State::Running ? 1 : 0;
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

std::vector<AttemptStatus> listAttempts(const std::vector<std::unique_ptr<SubQuery>>& blocks) {
  std::vector<const AttemptStatus*> all;
  for (const auto& block : blocks) {
    for (const Task& task : block->tasks()) {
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

JobStatus Job::status(bool withDetail) const {
  JobStatus status{id(), spec(), queue_.name, "", waitingFor_, accepted_.submittedAt, endedAt_};
  if (state_ != State::Ended) {
    status.state = state_ == State::Queued && statements_.empty() ? "QUEUED" : "RUNNING";
  } else if (!failure_) {
    status.state = "SUCCEEDED";
  } else {
    status.state = failure_->kind == ErrorKind::Killed || failure_->kind == ErrorKind::Timeout ? "KILLED" : "FAILED";
    status.failure = failure_;
    status.failureSite = failureSite_;
  }
  if (scriptFinished_ && result_) {
    if (const std::optional<BlockOutput>& output = block(*result_).reported()) {
      status.resultPath = output->collectedPath;
      status.resultRows = output->rows;
    }
  }
  for (const StatementBegun& statement : statements_)
    status.statements.push_back({statement.sql, statement.context.now});
  if (!withDetail) return status;

  for (const auto& each : blocks_) {
    const bool failedHere = failureSite_ && failureSite_->attempt.id.block == each->id();
    const char* ifUnfinished = failedHere ? "FAILED" : "KILLED";
    status.blocks.push_back(statusOf(*each, state_ >= State::Ending ? ifUnfinished : nullptr));
  }
  status.attempts = listAttempts(blocks_);
  return status;
}

}  // namespace bobbin
