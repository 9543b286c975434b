#pragma once

#include "engine/scan/formats.h"
#include "parquet_reader.hpp"

namespace bobbin {

duckdb::ParquetOptions parquetOptionsOf(const LogicalGet& get);

}  // namespace bobbin
