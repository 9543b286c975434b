#pragma once

#include "engine/duck.h"

namespace bobbin {

/// Takes a sort key and a constant list of ascending ones, and counts those that are not above it.
constexpr const char* kRangeNumber = "__bobbin_range_number";

void registerRangeNumber(duckdb::DatabaseInstance& database);

}  // namespace bobbin
