#pragma once

#include "duckdb/main/database.hpp"

namespace bobbin {

/// DuckDB's Parquet writer rounds 128-bit integers to doubles, wraps long intervals around, and drops a time's offset.
/// This has each converted to a form that Parquet holds exactly, or the write fail.
void registerExactParquetValues(duckdb::DatabaseInstance& database);

}  // namespace bobbin
