#include "cli/job_options.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "common/error.h"
#include "common/text.h"
#include "conf/config.h"

namespace bobbin {
namespace {

std::string readScript(const std::string& file) {
  // One byte over the limit is enough to refuse it.
  const size_t limit = JobSpec::kMaxScriptBytes + 1;
  const auto buffer = std::make_unique_for_overwrite<char[]>(limit);
  try {
    const Fd opened = file == "-" ? Fd() : openFile(file, O_RDONLY);
    std::string_view script(buffer.get(), readUpTo(opened ? opened.get() : STDIN_FILENO, {buffer.get(), limit}));
    if (script.starts_with(kByteOrderMark) && script.size() < limit) script.remove_prefix(kByteOrderMark.size());
    return std::string(script);
  } catch (const std::system_error& error) {
    throw UsageError(fmt::format("cannot read {}: {}", file, error.code().message()));
  }
}

}  // namespace

std::pair<std::string, std::string> splitAssignment(std::string_view flag, const std::string& assignment) {
  const size_t equals = assignment.find('=');
  if (equals == 0 || equals == std::string::npos)
    throw UsageError(fmt::format("{} takes KEY=VALUE, not '{}'", flag, assignment));
  return {assignment.substr(0, equals), assignment.substr(equals + 1)};
}

JobSpec JobOptions::toSpec() const {
  if (file.empty() == !sql)
    throw UsageError("give one job: a .sql file, a .yaml job file, - for standard input, or -c \"SQL\"");
  JobSpec spec;
  const std::string extension = toLower(fs::path(file).extension().string());
  if (extension == ".yaml" || extension == ".yml") {
    spec = loadJobFile(file);
  } else {
    spec.sql = sql ? *sql : readScript(file);
  }
  if (spec.name.empty() && !file.empty() && file != "-") spec.name = fs::path(file).stem();
  spec.name = name.value_or(spec.name);
  spec.workingDirectory = fs::current_path();
  spec.idempotencyKey = idempotencyKey;
  spec.retriesFailed = retriesFailed;
  if (allResults) spec.settings["all_results"] = "true";
  if (timeout) spec.timeout = parseDuration(*timeout);
  for (const auto& [flag, given, map] :
       {std::tuple("--set", &settings, &spec.settings), std::tuple("--param", &params, &spec.params)}) {
    for (const std::string& assignment : *given) {
      const auto [key, value] = splitAssignment(flag, assignment);
      (*map)[key] = value;
    }
  }
  spec.validate();
  // Better to learn this now than after the job has run.
  if (!report.empty() && access(fs::absolute(report).parent_path().c_str(), W_OK) != 0 &&
      access(report.c_str(), W_OK) != 0) {
    throw UsageError(fmt::format("cannot write the report {}: {}", report, std::generic_category().message(errno)));
  }
  return spec;
}

}  // namespace bobbin
