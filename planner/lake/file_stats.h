#pragma once

#include "engine/parquet_footer.h"
#include "tables/iceberg/manifest.h"

namespace bobbin::lake {

/// Gives the table's field for a top-level column of a file, or null if its statistics are not to be used.
using FieldOfColumn = std::function<const iceberg::Field*(const duckdb_parquet::SchemaElement&)>;

/// Fills in the rows, splits and column statistics. The columns must be stored in the units that Iceberg has.
void describeFile(iceberg::DataFile& file, const duckdb_parquet::FileMetaData& footer, const FieldOfColumn& fieldOf);

}  // namespace bobbin::lake
