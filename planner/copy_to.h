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

/// Runs the plan, whose root is the COPY. Nothing if there is nothing to publish.
std::optional<CommitSpec> stageCopy(const CutContext& context, const JobId& job, Plan plan, CopyExtras extras);

}  // namespace bobbin
