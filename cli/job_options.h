#pragma once

#include <optional>
#include <vector>

#include "protocol/job_spec.h"

namespace bobbin {

/// A job as the command line gives it.
struct JobOptions {
  /// A `.sql` or `.yaml` file, or `-`.
  std::string file;
  std::optional<std::string> sql;
  std::vector<std::string> settings;
  std::vector<std::string> params;
  std::optional<std::string> name;
  std::optional<std::string> timeout;
  std::string idempotencyKey;
  bool retriesFailed = false;
  bool allResults = false;
  std::string report;

  /// Throws a UsageError.
  JobSpec toSpec() const;
};

/// Splits `KEY=VALUE`, or throws a UsageError that names the flag.
std::pair<std::string, std::string> splitAssignment(std::string_view flag, const std::string& assignment);

}  // namespace bobbin
