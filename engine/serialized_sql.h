#pragma once

#include "duckdb/main/database.hpp"

namespace bobbin {

/// DuckDB's `json_execute_serialized_sql` runs its query on the side, where a script's tables are empty. This makes it
/// a subquery.
void inlineSerializedSql(duckdb::DatabaseInstance& database);

}  // namespace bobbin
