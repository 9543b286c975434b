#include "coordinator/core/disk_pressure.h"

#include <fmt/format.h>

#include "common/log.h"
#include "coordinator/core/job.h"

namespace bobbin {
namespace {

/// By then every running task has reported what it has written, and the agent what is left.
constexpr Duration kTimeToGatherEvidence = std::chrono::milliseconds(1600);
/// For a job's files to go, and the agent to see that. Judging sooner would blame the next largest job as well.
constexpr Duration kTimeToRecover = std::chrono::seconds(3);

bool isShortOfSpace(const Node& node) { return node.connected && node.diskRoom < 0 && !node.problem.empty(); }

/// The agent also finds what the coordinator has lost track of, such as the output of an attempt that it never heard
/// of.
uint64_t bytesOf(const Job& job, const Node& node) {
  const auto measured = std::ranges::find(node.diskUse, job.session().id(), &DiskUse::job);
  return std::max(job.diskBytesOn(node.info.name), measured == node.diskUse.end() ? 0 : measured->bytes);
}

DiskAlarm& alarmOn(Context& context, const NodeName& node) {
  return context.diskAlarms.try_emplace(node, DiskAlarm{context.now + kTimeToGatherEvidence}).first->second;
}

void notePeak(DiskAlarm& alarm, const Job& job, uint64_t bytes) {
  uint64_t& peak = alarm.peakBytesByJob[job.id()];
  peak = std::max(peak, bytes);
}

/// Null unless jobs have filled the disk, and the one that took most is still at work.
Job* findCulprit(Context& context, const Node& node, const DiskAlarm& alarm) {
  Job* largest = nullptr;
  uint64_t largestPeak = 0;
  int64_t roomForJobs = node.diskRoom;
  int64_t peakOfAll = 0;
  for (const auto& [order, job] : context.activeJobs) {
    const auto found = alarm.peakBytesByJob.find(job->id());
    if (found == alarm.peakBytesByJob.end()) continue;
    roomForJobs += static_cast<int64_t>(bytesOf(*job, node));
    peakOfAll += static_cast<int64_t>(found->second);
    if (found->second <= largestPeak) continue;
    largest = job;
    largestPeak = found->second;
  }
  const auto isLarger = [&](const auto& entry) { return entry.second > largestPeak; };
  if (!largest || largest->state() >= Job::State::Failing || std::ranges::any_of(alarm.peakBytesByJob, isLarger)) {
    return nullptr;
  }
  // A task's unfinished file goes when it fails, so a disk that was full may have room again.
  const bool jobsFilledIt = isShortOfSpace(node) || (alarm.sawFullDisk && 2 * peakOfAll >= roomForJobs);
  return roomForJobs > 0 && jobsFilledIt ? largest : nullptr;
}

/// Null unless it holds more there than any job has.
Session* findIdleCulprit(std::map<SessionId, Session>& sessions, const Node& node, const DiskAlarm& alarm) {
  if (!isShortOfSpace(node) && !alarm.sawFullDisk) return nullptr;
  uint64_t most = 0;
  for (const auto& [job, peak] : alarm.peakBytesByJob) most = std::max(most, peak);
  Session* largest = nullptr;
  for (auto& [id, session] : sessions) {
    const uint64_t bytes = session.job() ? 0 : session.blocks().diskBytesOn(node.info.name);
    if (bytes <= most || node.diskRoom + static_cast<int64_t>(bytes) <= 0) continue;
    largest = &session;
    most = bytes;
  }
  return largest;
}

/// False if the job could be left as it is.
bool makePay(Job& job, const NodeName& node, uint64_t bytes) {
  const ResourceManager& resources = job.context().resources;
  const ContainerRequest request = job.containerRequest();
  const bool hasElsewhereToGo = std::ranges::any_of(resources.nodes(), [&](const auto& other) {
    return other.first != node && !job.hasFilled(other.first) && resources.permits(other.second, request);
  });
  if (hasElsewhereToGo && !hasNeighbours(job)) return false;
  const std::string reason = fmt::format("job {} filled the work disk of node {}, as its largest user, with {}",
                                         job.id(), node, formatBytes(bytes));
  log::warn("a job filled a work disk", {{"job", job.id()}, {"node", node}, {"bytes", bytes}});
  if (hasElsewhereToGo) {
    job.leaveNode(node, reason);
  } else {
    job.fail({ErrorKind::DiskFull, reason + ". Give the agents a larger work_dir, or use exchange=spool."});
  }
  return true;
}

}  // namespace

bool hasNeighbours(const Job& job) { return job.context().liveJobs > 1; }

void noteFullDisk(const Job& job, const NodeName& node, uint64_t bytesOfAttempt) {
  DiskAlarm& alarm = alarmOn(job.context(), node);
  alarm.sawFullDisk = true;
  notePeak(alarm, job, job.diskBytesOn(node) + bytesOfAttempt);
}

void relieveDiskPressure(Context& context, std::map<SessionId, Session>& sessions) {
  for (const auto& [name, node] : context.resources.nodes()) {
    if (!isShortOfSpace(node) && !context.diskAlarms.contains(name)) continue;
    DiskAlarm& open = alarmOn(context, name);
    for (const auto& [order, job] : context.activeJobs) notePeak(open, *job, bytesOf(*job, node));
    if (context.now < open.dueAt) continue;

    const DiskAlarm due = std::move(context.diskAlarms.extract(name).mapped());
    if (due.isAnswered) continue;
    Session* idle = findIdleCulprit(sessions, node, due);
    if (idle) idle->vacate(name);
    Job* culprit = idle ? nullptr : findCulprit(context, node, due);
    if (idle || (culprit && makePay(*culprit, name, due.peakBytesByJob.at(culprit->id())))) {
      context.diskAlarms[name] = {.dueAt = context.now + kTimeToRecover, .isAnswered = true};
    }
  }
}

}  // namespace bobbin
