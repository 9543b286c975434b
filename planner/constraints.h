#pragma once

#include "planner/plan_runner.h"

// Constraints are checked by queries over a table as a statement leaves it. Each call throws DuckDB's error for the
// first violation that it finds.
namespace bobbin {

/// For `Destination::notNull`, which checks NOT NULL as rows are written.
vector<string> notNullColumnsOf(const duckdb::TableCatalogEntry& table);

/// CHECK, and that the generated columns can be computed.
void checkEachRow(PlanRunner& runner, duckdb::TableCatalogEntry& table);
void checkNotNull(PlanRunner& runner, duckdb::TableCatalogEntry& table);
/// PRIMARY KEY, UNIQUE and unique indexes.
void checkUniqueness(PlanRunner& runner, duckdb::TableCatalogEntry& table);
/// The foreign keys that the table has, and those that refer to it.
void checkReferencesFrom(PlanRunner& runner, duckdb::TableCatalogEntry& table);
void checkReferencesTo(PlanRunner& runner, duckdb::TableCatalogEntry& table);

}  // namespace bobbin
