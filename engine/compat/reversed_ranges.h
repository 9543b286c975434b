#pragma once

#include "duckdb/main/database.hpp"

namespace bobbin {

/// After one row whose timestamps are the wrong way round, DuckDB's `range` and `generate_series` give nothing for any
/// later row. This corrects them in the catalog.
void correctReversedRanges(duckdb::DatabaseInstance& database);

}  // namespace bobbin
