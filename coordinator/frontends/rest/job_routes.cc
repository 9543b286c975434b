#include <fmt/chrono.h>
#include <fmt/format.h>

#include "common/log.h"
#include "common/text.h"
#include "coordinator/frontends/rest/result_renderer.h"
#include "coordinator/frontends/rest/route.h"
#include "coordinator/store/status_json.h"

namespace bobbin {
namespace {

constexpr Duration kLongestWait = std::chrono::seconds(30);

JobId newJobId() {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  return fmt::format("{:%Y%m%d-%H%M%S}-{}", now, randomHex(4));
}

void requireRoom(const CoordinatorConfig& config, const Coordinator& core, const JobSpec& spec) {
  const std::string queue = JobSettings::parse(spec.settings).queue;
  if (!core.findQueue(queue)) {
    std::vector<std::string> names;
    for (const QueueConfig& each : config.queues) names.push_back(each.name);
    throw UsageError(fmt::format("there is no queue '{}'; the queues are {}", queue, join(names, ", ")));
  }
  if (std::ranges::count(core.jobs(), Job::State::Queued, &Job::state) >= config.maxQueuedJobs) {
    throw Refusal(429, "TOO_MANY_JOBS",
                  fmt::format("{} jobs are already queued (max_queued_jobs)", config.maxQueuedJobs));
  }
  if (const uint64_t room = freeBytes(config.stateDir); room < config.minFreeSpace) {
    throw Refusal(
        507, "DISK_FULL",
        fmt::format("the coordinator's state_dir is full: it has {} free, below min_free_space", formatBytes(room)));
  }
}

struct JobView {
  std::string json;
  bool ended = false;
  std::string resultFile;
};

JobView viewJob(const ApiContext& api, const JobId& id, bool withDetail) {
  return api.onLoop([&](const Coordinator& core) {
    if (const Job* job = core.findJob(id)) {
      const JobStatus status = job->status(withDetail);
      return JobView{dumpJson(withDetail ? detailJson(status) : summaryJson(status))};
    }
    std::optional<FinishedJob> job = api.journal.findFinished(id);
    if (!job) throw Refusal::notFound("job", id);
    return JobView{std::move(withDetail ? job->detailJson : job->summaryJson), true, job->resultFile};
  });
}

void submitJob(const Call& call) {
  const ApiContext& api = call.api;
  AcceptedJob job{newJobId(), JobSpec::fromJson(call.request.body), wallNow()};
  const auto [id, isNew] = api.onLoop([&](Coordinator& core) {
    const std::string& key = job.spec.idempotencyKey;
    if (const auto earlier = key.empty() ? std::nullopt : api.journal.findByIdempotencyKey(key))
      return std::pair(*earlier, false);
    requireRoom(api.links.config, core, job.spec);
    try {
      api.journal.accept(job);
    } catch (const Error& error) {
      throw Refusal(507, "DISK_FULL", fmt::format("cannot record the job in state_dir: {}", error.what()));
    }
    log::info("job accepted", {{"job", job.id}, {"name", job.spec.name}});
    core.handle(JobSubmitted{job});
    return std::pair(job.id, true);
  });
  call.responder.send(http::Response::json(viewJob(api, id, false).json, isNew ? 201 : 200));
}

void listJobs(const Call& call) {
  const uint32_t limit = call.limit();
  const std::vector<std::string> jobs = call.api.onLoop([&](const Coordinator& core) {
    std::vector<std::string> summaries;
    for (auto& [id, summary] : call.api.journal.recentJobs(limit)) {
      const Job* live = core.findJob(id);
      summaries.push_back(live ? dumpJson(summaryJson(live->status(false))) : std::move(summary));
    }
    return summaries;
  });
  call.responder.send(http::Response::json("[" + join(jobs, ",") + "]"));
}

void showJob(const Call& call) {
  const TimePoint deadline =
      steadyNow() + std::min(parseDuration(call.request.parameter("wait").value_or("0s")), kLongestWait);
  const bool withDetail = parseBool(call.request.parameter("detail").value_or("true"));
  while (steadyNow() < deadline) {
    const uint64_t seen = call.api.jobEnded.count();
    if (!call.api.onLoop([&](const Coordinator& core) { return core.findJob(call.id) != nullptr; })) break;
    call.api.jobEnded.waitForChange(seen, deadline);
  }
  call.responder.send(http::Response::json(viewJob(call.api, call.id, withDetail).json));
}

void killJob(const Call& call) {
  call.api.onLoop([&](Coordinator& core) { core.handle(JobKillRequested{call.id}); });
  call.responder.send(http::Response::json(viewJob(call.api, call.id, false).json));
}

void sendResult(const Call& call) {
  const std::optional<ResultFormat> format = parseResultFormat(call.request.parameter("format").value_or("json"));
  if (!format) throw UsageError("the format must be table, csv, json or jsonl");
  const uint64_t maxRows = call.request.parameter("limit") ? call.limit() : UINT64_MAX;
  const JobView view = viewJob(call.api, call.id, false);
  const Json job = Json::parse(view.json);
  if (job["state"] != "SUCCEEDED") {
    throw Refusal(409, "NO_RESULT",
                  fmt::format("job {} is {}, so it has no result", call.id, job["state"].get<std::string>()));
  }
  const http::Response head{200, {{"content-type", contentTypeOf(*format)}}};
  if (job["result_rows"].is_null()) return call.responder.send(head);
  const fs::path file = call.api.files.directoryOf(call.id) / view.resultFile;
  if (!fs::is_regular_file(file)) {
    throw Refusal(410, "RESULT_EXPIRED",
                  fmt::format("the result of job {} has expired (results_size, results_age)", call.id));
  }
  renderResult(file, *format, maxRows, [&](std::string_view piece) {
    if (!call.responder.hasBegun()) call.responder.begin(head, std::nullopt);
    call.responder.write(piece);
  });
}

}  // namespace

std::vector<Route> jobRoutes() {
  return {{"POST", "/api/v1/jobs", submitJob},
          {"GET", "/api/v1/jobs", listJobs},
          {"GET", "/api/v1/jobs/{id}", showJob},
          {"GET", "/api/v1/jobs/{id}/result", sendResult},
          {"POST", "/api/v1/jobs/{id}/kill", killJob}};
}

}  // namespace bobbin
