#pragma once

#include "planner/plan_runner.h"

// The upkeep of tables, by CALL. Each is a transaction of its own.
namespace bobbin::lake {

bool callsProcedure(const duckdb::SQLStatement& statement);
void runProcedure(PlanRunner& runner, const duckdb::SQLStatement& call, const Arguments& arguments);

}  // namespace bobbin::lake
