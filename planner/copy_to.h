#pragma once

#include "duckdb/parser/statement/copy_statement.hpp"
#include "planner/cut/cut_context.h"

// COPY ... TO: tasks write to a staging directory beside the target, and the coordinator then publishes their files.
namespace bobbin {

struct CopyExtras {
  bool replacesPartitions = false;
};

/// Takes out of the statement, before it is bound, the options that DuckDB lacks.
CopyExtras takeCopyExtras(duckdb::CopyStatement& statement);

struct StagedCopy {
  /// Nothing if there is nothing to publish.
  std::optional<CommitSpec> commit;
  BlockId lastBlock = 0;
  /// For RETURN_FILES, a query of constants that gives what DuckDB would.
  string answer;
  uint64_t rows = 0;
};

/// Runs the plan, whose root is the COPY. `earlierReads` are those that the session's tables and variables come from.
StagedCopy stageCopy(CutContext context, const JobId& job, Plan plan, CopyExtras extras, const FileReads& earlierReads);

}  // namespace bobbin
