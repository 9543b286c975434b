#pragma once

#include "planner/script.h"

namespace bobbin {

/// Makes each `read_csv` that has `store_rejects` skip bad lines instead, so that it can be spread. Returns the steps
/// that fill its tables of rejects, which are to come first. `scanId` is for the first such call.
Steps takeRejectSteps(duckdb::SQLStatement& statement, uint64_t scanId);

}  // namespace bobbin
