#pragma once

#include "engine/duck.h"

namespace bobbin {

/// Binds a scalar expression that the planner has written, in which `#1`, `#2` and so on stand for the arguments.
Expr bindFormula(duckdb::Binder& binder, const string& sql, const std::vector<const Expression*>& arguments);

}  // namespace bobbin
