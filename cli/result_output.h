#pragma once

#include "cli/api_client.h"

namespace bobbin {

/// How and where to write a job's rows.
struct ResultOutput {
  std::string format = "table";
  /// Empty for standard output.
  std::string file;

  /// Throws a UsageError for what could only fail once the job has run.
  void validate() const;
  /// For a job that has succeeded with rows. A regular file is replaced whole, or not at all.
  void write(ApiClient& api, const Json& job) const;
};

}  // namespace bobbin
