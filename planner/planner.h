#pragma once

#include <vector>

#include "protocol/job_spec.h"
#include "protocol/lake_settings.h"
#include "protocol/planning.h"

namespace bobbin {

/// The body of `bobbin planner-template`: opens DuckDB, and then forks a planner for each session of the coordinator.
void servePlanners();

struct ExplainedStatement {
  std::string sql;
  std::vector<BlockSpec> blocks;
};

/// Plans a job in this process for a cluster of that size, with estimates in the place of measured sizes.
/// Throws an `Error`.
std::vector<ExplainedStatement> planDryRun(JobSpec spec, StatementContext cluster, const LakeSettings& lake = {});

}  // namespace bobbin
