#include <fcntl.h>

#include "common/json.h"
#include "common/text.h"
#include "coordinator/frontends/rest/result_renderer.h"
#include "coordinator/frontends/rest/route.h"

namespace bobbin {
namespace {

constexpr Duration kLongestWait = std::chrono::seconds(30);

void submitJob(const Call& call) {
  const Submission submission = call.service.submit(call.user, JobSpec::fromJson(call.request.body));
  Json job = Json::parse(call.service.jobJson(call.user, submission.job, false));
  job["joined"] = !submission.isNew;
  call.responder.send(http::Response::json(dumpJson(job), submission.isNew ? 201 : 200));
}

void listJobs(const Call& call) {
  const std::string user = call.request.parameter("user").value_or("");
  call.responder.send(
      http::Response::json("[" + join(call.service.recentJobsJson(call.user, call.limit(), user), ",") + "]"));
}

void showJob(const Call& call) {
  const Duration patience = parseDuration(call.request.parameter("wait").value_or("0s"));
  const bool withDetail = parseBool(call.request.parameter("detail").value_or("true"));
  call.responder.send(
      http::Response::json(call.service.jobJson(call.user, call.id, withDetail, std::min(patience, kLongestWait))));
}

void killJob(const Call& call) {
  call.service.kill(call.user, call.id);
  call.responder.send(http::Response::json(call.service.jobJson(call.user, call.id, false)));
}

void sendResult(const Call& call) {
  const std::optional<ResultFormat> format = parseResultFormat(call.request.parameter("format").value_or("json"));
  if (!format) throw UsageError("the format must be table, csv, json, jsonl or pages");
  const uint64_t maxRows = call.request.parameter("limit") ? call.limit() : UINT64_MAX;
  std::optional<uint32_t> statement;
  if (const auto number = call.request.parameter("statement")) statement = parseCount(*number, 1, UINT32_MAX);
  const std::optional<fs::path> file = call.service.resultOf(call.user, call.id, statement);
  const http::Response head{200, {{"content-type", contentTypeOf(*format)}}};
  if (!file) return call.responder.send(head);
  if (format == ResultFormat::Pages) {
    const Fd pages = openFile(*file, O_RDONLY);
    call.responder.begin(head, fileSize(pages));
    return call.responder.sendFile(pages, 0, fileSize(pages));
  }
  renderResult(*file, *format, maxRows, [&](std::string_view piece) {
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
