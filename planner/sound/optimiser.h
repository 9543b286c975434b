#pragma once

#include "engine/duck.h"

namespace bobbin {

/// Runs DuckDB's optimiser, without the rules that would give this plan a wrong answer, and on a plan rewritten to
/// avoid what DuckDB executes wrongly. `docs/sql.md` lists the faults.
Plan optimiseSoundly(duckdb::Binder& binder, Plan plan);

}  // namespace bobbin
