#pragma once

#include "duckdb/parser/parsed_data/create_info.hpp"
#include "planner/lake/session.h"
#include "planner/plan_runner.h"

// CREATE, DROP, ALTER and COMMENT, for what is in `lake`.
namespace bobbin::lake {

/// Runs a DROP, an ALTER, a COMMENT or a CREATE SCHEMA. False if the step is about something else.
bool define(PlanRunner& runner, const duckdb::SQLStatement& step);
/// Returns how many rows it wrote, if it has a query and made the table.
std::optional<uint64_t> createTable(PlanRunner& runner, Bound statement);
void createView(PlanRunner& runner, const string& schema, const duckdb::CreateInfo& bound);

}  // namespace bobbin::lake
