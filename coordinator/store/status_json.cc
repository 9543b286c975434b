#include "coordinator/store/status_json.h"

#include "common/file.h"

namespace bobbin {
namespace {

Json timeJson(std::optional<WallMicros> time) { return time ? Json(formatTime(*time)) : Json(); }

Json secondsBetween(std::optional<WallMicros> start, std::optional<WallMicros> end) {
  return start ? Json(toSeconds(Duration(end.value_or(wallNow()) - *start))) : Json();
}

Json toJson(const std::optional<Failure>& failure) {
  return failure ? Json{{"code", errorCode(failure->kind)}, {"message", failure->message}} : Json();
}

void addStats(Json& object, const TaskStats& stats) {
  object.update({{"rows_in", stats.rowsIn},
                 {"bytes_fetched", stats.bytesFetched},
                 {"rows_out", stats.rowsOut},
                 {"bytes_out", stats.bytesOut},
                 {"spill_bytes", stats.spillBytes},
                 {"peak_memory_bytes", stats.peakMemoryBytes},
                 {"cpu_seconds", toSeconds(Duration(stats.cpuMicros))}});
}

Json toJson(const AttemptStatus& attempt) {
  Json object{{"block", attempt.id.block},
              {"task", attempt.id.task},
              {"number", attempt.id.number},
              {"state", attempt.state},
              {"node", attempt.node},
              {"container", attempt.container},
              {"speculative", attempt.speculative},
              {"started_at", timeJson(attempt.startedAt)},
              {"ended_at", timeJson(attempt.endedAt)},
              {"seconds", secondsBetween(attempt.startedAt, attempt.endedAt)},
              {"error", toJson(attempt.failure)}};
  addStats(object, attempt.stats);
  return object;
}

Json toJson(const BlockStatus& block) {
  const BlockDescription& about = block.description;
  const std::optional<Fallback>& fallback = about.fallback;
  Json object{{"id", block.id},
              {"statement", block.statement + 1},
              {"state", block.state},
              {"operators", about.operators},
              {"output", about.output},
              {"decisions", about.decisions},
              {"fallback", fallback ? Json{{"code", fallback->code}, {"message", fallback->message}} : Json()},
              {"inputs", block.inputs},
              {"partitions", block.partitions},
              {"tasks", block.tasks},
              {"tasks_succeeded", block.tasksSucceeded},
              {"tasks_running", block.tasksRunning},
              {"attempts", block.attempts},
              {"nodes", block.nodes},
              {"skew", block.skew},
              {"started_at", timeJson(block.startedAt)},
              {"ended_at", timeJson(block.endedAt)},
              {"seconds", secondsBetween(block.startedAt, block.endedAt)}};
  addStats(object, block.stats);
  return object;
}

Json failureJson(const JobStatus& job) {
  if (!job.failure) return {};
  Json object{{"statement", job.statements.empty() ? Json() : Json(job.statements.size())}};
  if (const std::optional<FailureSite>& site = job.failureSite) {
    object.update({{"block", site->attempt.id.block},
                   {"task", site->attempt.id.task},
                   {"attempts", site->attempts},
                   {"node", site->attempt.node},
                   {"container", site->attempt.container},
                   {"fragment", site->fragment},
                   {"peak_memory_bytes", site->attempt.stats.peakMemoryBytes},
                   {"log_tail", site->logTail}});
  }
  return object;
}

}  // namespace

Json summaryJson(const JobStatus& job) {
  Json warnings = Json::array();
  for (const Warning& each : job.warnings) warnings.push_back({{"code", each.code}, {"message", each.message}});
  return {{"id", job.id},
          {"name", job.spec->name},
          {"user", job.user},
          {"session", nullIfEmpty(job.connection)},
          {"state", job.state},
          {"error", toJson(job.failure)},
          {"warnings", warnings},
          {"queue", job.queue},
          {"waiting_for", nullIfEmpty(job.waitingFor)},
          {"submitted_at", timeJson(job.submittedAt)},
          {"ended_at", timeJson(job.endedAt)},
          {"seconds", secondsBetween(job.submittedAt, job.endedAt)},
          {"result_rows", job.resultPath.empty() ? Json() : Json(job.resultRows)},
          {"published", job.hasPublished},
          {"disk_bytes", job.diskBytes},
          {"peak_disk_bytes", job.peakDiskBytes}};
}

Json detailJson(const JobStatus& job) {
  Json statements = Json::array();
  for (const StatementStatus& each : job.statements) {
    statements.push_back({{"number", statements.size() + 1},
                          {"sql", each.sql},
                          {"started_at", timeJson(each.startedAt)},
                          {"result_rows", each.resultPath.empty() ? Json() : Json(each.resultRows)},
                          {"result_name", nullIfEmpty(fs::path(each.resultPath).filename())}});
  }
  Json object = summaryJson(job);
  object.update({{"sql", job.spec->sql},
                 {"working_directory", job.spec->workingDirectory},
                 {"params", job.spec->params},
                 {"settings", job.spec->settings},
                 {"failure", failureJson(job)},
                 {"statements", statements},
                 {"blocks", Json::array()},
                 {"attempts", Json::array()}});
  for (const BlockStatus& block : job.blocks) object["blocks"].push_back(toJson(block));
  for (const AttemptStatus& attempt : job.attempts) object["attempts"].push_back(toJson(attempt));
  return object;
}

Json toJson(const Node& node, bool drained) {
  const NodeInfo& info = node.info;
  return {{"name", info.name},
          {"state", node.state()},
          {"cores", info.capacity.cores},
          {"memory_bytes", info.capacity.memory},
          {"version", info.version},
          {"cores_used", node.used.cores},
          {"memory_used_bytes", node.used.memory},
          {"containers", node.containers.size()},
          {"rpc", info.rpcAddress},
          {"http", info.httpAddress},
          {"memory_enforcement", info.memoryEnforcement},
          {"problem", nullIfEmpty(node.problem.empty() ? node.diskError : node.problem)},
          {"excluded", node.excludedUntil.has_value()},
          {"drained", drained}};
}

Json toJson(const Container& container) {
  const std::optional<AttemptId>& attempt = container.attempt;
  return {
      {"id", container.id},
      {"node", container.node},
      {"job", container.job},
      {"state", toString(container.state)},
      {"pid", orNull(container.pid)},
      {"cores", container.resources.cores},
      {"memory_bytes", container.resources.memory},
      {"peak_memory_bytes", container.peakMemoryBytes},
      {"running", attempt && !container.endedAt ? Json{{"block", attempt->block}, {"task", attempt->task}} : Json()},
      {"paused", container.pause && !container.endedAt},
      {"started_at", timeJson(container.startedAt)},
      {"ended_at", timeJson(container.endedAt)},
      {"end_reason", nullIfEmpty(container.endReason)}};
}

}  // namespace bobbin
