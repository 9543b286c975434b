#pragma once

#include "planner/plan_runner.h"

namespace bobbin::lake {

/// Adds the Parquet files that `path` names to a table, where they lie. If there is no such table it is made, with
/// their columns, and partitioned as their folders are.
void adoptFiles(PlanRunner& runner, const string& table, const string& path);

}  // namespace bobbin::lake
