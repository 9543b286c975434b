#include "protocol/job_spec.h"

#include <fmt/format.h>

#include <functional>

#include "common/error.h"
#include "common/frame.h"
#include "common/json.h"
#include "common/text.h"

namespace bobbin {
namespace {

template <typename Target, typename Value>
using Setters = std::map<std::string, std::function<void(Target&, Value)>>;

template <typename Target, typename Value>
void apply(const Setters<Target, Value>& setters, std::string_view noun, Target& target, const std::string& key,
           std::type_identity_t<Value> value) {
  const auto setter = setters.find(key);
  if (setter == setters.end()) {
    std::vector<std::string> keys;
    for (const auto& entry : setters) keys.push_back(entry.first);
    throw UsageError(fmt::format("unknown {} '{}'; did you mean '{}'?", noun, key, nearest(key, keys)));
  }
  try {
    setter->second(target, value);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{} {}: {}", noun, key, error.what()));
  }
}

std::optional<uint64_t> bytesOrAuto(std::string_view text, uint64_t min) {
  if (text == "auto") return std::nullopt;
  const uint64_t bytes = parseBytes(text);
  if (bytes < min) throw UsageError(fmt::format("'{}' is below the least allowed, {}", text, formatBytes(min)));
  return bytes;
}

std::optional<uint32_t> countOrAuto(std::string_view text, uint32_t max) {
  return text == "auto" ? std::nullopt : std::optional(parseCount(text, 1, max));
}

ExchangeKind parseExchange(std::string_view text) {
  if (text == "local") return ExchangeKind::Local;
  if (text == "spool") return ExchangeKind::Spool;
  throw UsageError(fmt::format("'{}' is not local or spool", text));
}

std::string toText(const Json& value) {
  if (!value.is_string()) throw UsageError("must be a string");
  return value.get<std::string>();
}

StringMap toTextMap(const Json& object) {
  if (!object.is_object()) throw UsageError("must be an object");
  StringMap map;
  for (const auto& [key, value] : object.items()) {
    map[key] = value.is_number() || value.is_boolean() ? value.dump() : toText(value);
  }
  return map;
}

void requireText(std::string_view field, const std::string& text, size_t limit) {
  if (text.size() > limit) throw UsageError(fmt::format("{} is over the limit of {}", field, formatBytes(limit)));
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw UsageError(fmt::format("{} is in UTF-16 or UTF-32; save it as UTF-8", field));
  if (text.find('\0') != std::string::npos)
    throw UsageError(fmt::format("{} holds a NUL byte, as text in UTF-16 does; save it as UTF-8", field));
  try {
    Json(text).dump();
  } catch (const Json::type_error&) {
    throw UsageError(fmt::format("{} is not valid UTF-8; save it in that encoding", field));
  }
}

}  // namespace

JobSettings JobSettings::parse(const StringMap& settings) {
  using S = JobSettings;
  using Text = const std::string&;
  static const Setters<S, Text> kSetters = {
      {"fragment_size", [](S& s, Text v) { s.fragmentSize = bytesOrAuto(v, 1); }},
      {"partitions", [](S& s, Text v) { s.partitions = countOrAuto(v, kMaxPartitions); }},
      {"broadcast_threshold", [](S& s, Text v) { s.broadcastThreshold = bytesOrAuto(v, 0); }},
      {"exchange", [](S& s, Text v) { s.exchange = parseExchange(v); }},
      {"container_memory", [](S& s, Text v) { s.containerMemory = bytesOrAuto(v, 32 * kMiB); }},
      {"container_cores", [](S& s, Text v) { s.containerCores = countOrAuto(v, 1024); }},
      {"task_retries", [](S& s, Text v) { s.taskRetries = parseCount(v, 0, 1000); }},
      {"speculation", [](S& s, Text v) { s.speculation = parseBool(v); }},
      {"lenient_reading", [](S& s, Text v) { s.lenientReading = parseBool(v); }},
      {"all_results", [](S& s, Text v) { s.allResults = parseBool(v); }},
      {"queue", [](S& s, Text v) { s.queue = v; }},
  };
  JobSettings parsed;
  for (const auto& [key, value] : settings) apply(kSetters, "setting", parsed, key, value);
  return parsed;
}

StringMap JobSettings::defaults() {
  return {{"fragment_size", "auto"},
          {"partitions", "auto"},
          {"broadcast_threshold", "auto"},
          {"exchange", "local"},
          {"container_memory", "auto"},
          {"container_cores", "auto"},
          {"task_retries", std::to_string(JobSettings().taskRetries)},
          {"speculation", "true"},
          {"lenient_reading", "false"},
          {"all_results", "false"},
          {"queue", ""}};
}

void JobSpec::validate() const {
  requireText("the script", sql, kMaxScriptBytes);
  requireText("the name", name, kMaxLabelBytes);
  requireText("the idempotency key", idempotencyKey, kMaxLabelBytes);
  requireText("the working directory", workingDirectory, kMaxPathBytes);
  for (const auto& [key, value] : params) requireText("the parameter " + key, key + value, kMaxScriptBytes);
  for (const auto& [key, value] : settings) requireText("the setting " + key, key + value, kMaxLabelBytes);
  if (trim(sql).empty()) throw UsageError("the script is empty");
  if (!workingDirectory.starts_with('/')) throw UsageError("the working directory must be an absolute path");
  if (timeout && *timeout < std::chrono::milliseconds(1)) throw UsageError("the timeout must be at least 1ms");
  JobSettings::parse(settings);
}

JobSpec JobSpec::fromJson(std::string_view text) {
  using Value = const Json&;
  static const Setters<JobSpec, Value> kSetters = {
      {"name", [](JobSpec& s, Value v) { s.name = toText(v); }},
      {"sql", [](JobSpec& s, Value v) { s.sql = toText(v); }},
      {"working_directory", [](JobSpec& s, Value v) { s.workingDirectory = toText(v); }},
      {"params", [](JobSpec& s, Value v) { s.params = toTextMap(v); }},
      {"settings", [](JobSpec& s, Value v) { s.settings = toTextMap(v); }},
      {"timeout", [](JobSpec& s, Value v) { s.timeout = parseDuration(toText(v)); }},
      {"idempotency_key", [](JobSpec& s, Value v) { s.idempotencyKey = toText(v); }},
      {"retry_failed", [](JobSpec& s, Value v) { s.retriesFailed = parseBool(v.dump()); }},
  };
  const auto limitDepth = [](int depth, Json::parse_event_t, Json&) {
    constexpr int kMaxDepth = 4;
    if (depth > kMaxDepth) throw UsageError(fmt::format("the JSON is nested deeper than {} levels", kMaxDepth));
    return true;
  };
  const Json object = Json::parse(text, limitDepth, /*allow_exceptions=*/false);
  if (!object.is_object()) throw UsageError("the body must be a JSON object");
  JobSpec spec;
  for (const auto& [key, value] : object.items()) {
    if (!value.is_null()) apply(kSetters, "field", spec, key, value);
  }
  spec.validate();
  return spec;
}

std::string JobSpec::toJson() const {
  Json object = {{"name", name},     {"sql", sql},           {"working_directory", workingDirectory},
                 {"params", params}, {"settings", settings}, {"idempotency_key", idempotencyKey}};
  if (timeout) object["timeout"] = fmt::format("{}ms", timeout->count() / 1000);
  if (retriesFailed) object["retry_failed"] = true;
  return object.dump();
}

std::string JobSpec::workDigest() const { return fmt::format("{:016x}", checksum(Json(params).dump(), checksum(sql))); }

}  // namespace bobbin
