#pragma once

#include "engine/duck.h"

namespace bobbin {

/// DuckDB's EXCEPT and INTERSECT ignore collations. If the operator is one that should not, this makes it a join.
void joinCollatedSetOperation(duckdb::Binder& binder, Plan& op);

}  // namespace bobbin
