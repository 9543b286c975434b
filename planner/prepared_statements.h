#pragma once

#include "planner/plan_runner.h"

namespace bobbin {

/// A statement that is ready to be bound.
struct Invocation {
  unique_ptr<duckdb::SQLStatement> statement;
  Arguments arguments;
};

/// What an EXECUTE or a PRAGMA stands for; any other statement stands for itself. DuckDB keeps prepared statements, but
/// its plans for them are of empty tables, so each is bound anew.
Invocation resolveInvocation(ClientContext& context, const duckdb::SQLStatement& statement);

}  // namespace bobbin
