#pragma once

#include "common/file.h"

namespace bobbin {

/// Turns a stored result into a Parquet file whose columns have the result's own types. Throws an `Error`.
void convertResultToParquet(const fs::path& pages, const fs::path& target);

}  // namespace bobbin
