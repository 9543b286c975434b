#pragma once

#include "engine/duck.h"
#include "parquet_types.h"

namespace bobbin {

/// Only the last bytes of a file tell where its footer began, so a writer that wants it holds back this many.
constexpr size_t kLargestFooter = 8 << 20;

/// The footer within the last bytes of a file. Throws a user's `Error` if they are too few.
std::string_view footerIn(std::string_view tail);
duckdb_parquet::FileMetaData decodeFooter(string bytes);
string encodeFooter(const duckdb_parquet::FileMetaData& footer);

}  // namespace bobbin
