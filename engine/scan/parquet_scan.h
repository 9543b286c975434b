#pragma once

#include "engine/scan/formats.h"
#include "parquet_reader.hpp"

namespace bobbin {

duckdb::ParquetOptions parquetOptionsOf(const LogicalGet& get);

/// Keeps the reader from trusting a maximum that may leave out NaN, which is greater than every number.
void allowForNan(ClientContext& context, duckdb::ParquetReader& file);

}  // namespace bobbin
