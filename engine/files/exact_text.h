#pragma once

#include <string_view>

#include "duckdb/common/types.hpp"

// Whether a value still says what the text that it was read from said.
namespace bobbin {

enum class Loss : uint8_t {
  None,
  /// The value is another.
  Value,
  LeadingZeros,
  Nanoseconds,
};

/// For a text that DuckDB has cast to the integer, the double, or the temporal type.
Loss lossInInteger(std::string_view text, int64_t value);
/// Only a whole part counts: nobody expects a double to hold every decimal fraction.
Loss lossInDouble(std::string_view text, double value);
Loss lossInTemporal(std::string_view text, duckdb::LogicalTypeId type);

/// Below this, a double holds every integer.
constexpr double kExactDoubleLimit = 0x1p53;

/// A type that holds the text without that loss.
const char* typeThatHolds(std::string_view text, duckdb::LogicalTypeId type, Loss loss);

/// For a loss too slight to fail on. `mend` is the reader option that avoids it.
void warnOfLoss(const std::string& path, const std::string& column, Loss loss, const std::string& mend);

}  // namespace bobbin
