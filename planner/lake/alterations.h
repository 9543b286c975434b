#pragma once

#include "duckdb/parser/column_definition.hpp"
#include "duckdb/parser/parsed_data/alter_info.hpp"
#include "planner/lake/session.h"
#include "planner/plan_runner.h"

namespace bobbin::lake {

/// Changes a table's columns, partitioning or comments. No data file is touched.
void alterTable(PlanRunner& runner, const iceberg::Name& name, const duckdb::AlterInfo& info);

/// With no ids yet. Throws for a column that Iceberg cannot have.
iceberg::Field fieldFor(const duckdb::ColumnDefinition& column, const LogicalType& boundType);

}  // namespace bobbin::lake
