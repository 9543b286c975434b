#include "engine/errors.h"

namespace bobbin {

using duckdb::ErrorData;
using duckdb::ExceptionType;

namespace {

constexpr const char* kKind = "bobbin_kind";
constexpr const char* kJob = "bobbin_job";
constexpr const char* kBlock = "bobbin_block";
constexpr const char* kTask = "bobbin_task";
constexpr const char* kAttempt = "bobbin_attempt";

Failure unwrap(const ErrorData& error) {
  const auto& extra = error.ExtraInfo();
  Failure failure{static_cast<ErrorKind>(std::stoi(extra.at(kKind))), error.RawMessage()};
  if (extra.contains(kJob)) {
    failure.producer = {extra.at(kJob), static_cast<BlockId>(std::stoul(extra.at(kBlock))),
                        static_cast<TaskIndex>(std::stoul(extra.at(kTask))), std::stoull(extra.at(kAttempt))};
  }
  return failure;
}

ErrorKind kindOf(const ErrorData& error) {
  const auto mentions = [&](const char* text) { return error.RawMessage().find(text) != string::npos; };
  switch (error.Type()) {
    case ExceptionType::OUT_OF_MEMORY:
      return mentions("failed to offload data block") ? ErrorKind::DiskFull : ErrorKind::OutOfMemory;
    case ExceptionType::IO:
      if (!mentions("/duckdb_temp")) return ErrorKind::User;
      return mentions("No space left") || mentions("quota exceeded") ? ErrorKind::DiskFull : ErrorKind::Disk;
    case ExceptionType::INTERRUPT:
      return ErrorKind::Killed;
    case ExceptionType::INTERNAL:
    case ExceptionType::FATAL:
      return ErrorKind::Internal;
    case ExceptionType::INVALID:
      // Of an exception that is not its own, such as a BrokenInvariant, DuckDB keeps only the message.
      return mentions("a bug in Bobbin") ? ErrorKind::Internal : ErrorKind::User;
    default:
      return ErrorKind::User;
  }
}

}  // namespace

void throwThroughDuckDb(const Failure& failure) {
  duckdb::unordered_map<string, string> extra{{kKind, std::to_string(static_cast<int>(failure.kind))}};
  if (const std::optional<AttemptId>& producer = failure.producer) {
    extra.insert({{kJob, producer->job},
                  {kBlock, std::to_string(producer->block)},
                  {kTask, std::to_string(producer->task)},
                  {kAttempt, std::to_string(producer->number)}});
  }
  throw duckdb::Exception(ExceptionType::IO, failure.message, extra);
}

Failure failureOf(const std::exception& error, const string& script) {
  if (dynamic_cast<const Error*>(&error) || dynamic_cast<const std::bad_alloc*>(&error) ||
      dynamic_cast<const std::system_error*>(&error)) {
    return toFailure(error);
  }
  if (dynamic_cast<const UsageError*>(&error)) return {ErrorKind::User, error.what()};
  if (dynamic_cast<const NetworkError*>(&error)) return {ErrorKind::Disk, error.what()};
  ErrorData data(error);
  if (data.ExtraInfo().contains(kKind)) return unwrap(data);
  const bool hasPosition = data.RawMessage().find("\nLINE ") != string::npos;
  data.AddErrorLocation(hasPosition ? "" : script);
  Failure failure{kindOf(data), data.Message().substr(0, data.Message().find("\n\nStack Trace:"))};
  if (const auto at = data.ExtraInfo().find("position"); at != data.ExtraInfo().end() && !script.empty())
    failure.position = std::stoul(at->second) + 1;
  return failure;
}

void rethrowNaming(const string& path, const std::exception& error) {
  const ErrorData data(error);
  const bool blameless = data.Type() == ExceptionType::INTERRUPT || data.Type() == ExceptionType::OUT_OF_MEMORY;
  if (blameless || data.ExtraInfo().contains(kKind) || data.RawMessage().find(path) != string::npos) data.Throw();
  const bool isDamage = data.Type() == ExceptionType::INTERNAL || data.Type() == ExceptionType::INVALID;
  throw duckdb::Exception(isDamage ? ExceptionType::INVALID_INPUT : data.Type(),
                          "Cannot read the file \"" + path + "\": " + data.RawMessage());
}

}  // namespace bobbin
