#pragma once

#include "duckdb/parser/parsed_data/alter_info.hpp"
#include "duckdb/parser/parsed_data/create_index_info.hpp"
#include "planner/plan_runner.h"

// DuckDB changes the empty table in its catalog, which `changeCatalog` has it do. These make the rows follow.
namespace bobbin {

void alterTable(PlanRunner& runner, const duckdb::AlterInfo& info, const std::function<void()>& changeCatalog);
/// An index speeds nothing up, but a unique one is a constraint.
void createIndex(PlanRunner& runner, const duckdb::CreateIndexInfo& info, const std::function<void()>& changeCatalog);

}  // namespace bobbin
