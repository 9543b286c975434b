#pragma once

#include "engine/duck.h"

namespace bobbin {

/// The name, in `SET` and among the job settings, of the switch that reads files as leniently as plain DuckDB.
constexpr const char* kLenientReading = "lenient_reading";

inline bool isLenient(const ClientContext& context) {
  Value value;
  return context.TryGetCurrentSetting(kLenientReading, value) && value.GetValue<bool>();
}

}  // namespace bobbin
