#include "engine/files/exact_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/text.h"
#include "common/units.h"
#include "duckdb/common/types/datetime.hpp"
#include "duckdb/common/types/time.hpp"
#include "duckdb/common/types/timestamp.hpp"
#include "engine/warnings.h"

namespace bobbin {

using duckdb::LogicalTypeId;

namespace {

/// A number's magnitude as `0.digits` times ten to the `exponent`, with no zero at either end of the digits.
struct DecimalDigits {
  std::string digits;
  int64_t exponent = 0;

  explicit DecimalDigits(std::string_view text) {
    const size_t mark = std::min(text.find_first_of("eE"), text.size());
    bool isFraction = false;
    for (const char c : text.substr(0, mark)) {
      isFraction = isFraction || c == '.' || c == ',';
      if (c < '0' || c > '9') continue;
      if (c != '0' || !digits.empty()) digits += c;
      if (digits.empty() == isFraction) exponent += isFraction ? -1 : 1;
    }
    digits.erase(digits.find_last_not_of('0') + 1);
    std::string_view power = trim(text.substr(std::min(mark + 1, text.size())));
    if (power.starts_with('+')) power.remove_prefix(1);
    exponent = digits.empty() ? 0 : exponent + toInteger<int32_t>(power).value_or(0);
  }

  bool operator==(const DecimalDigits&) const = default;
};

/// Whether it is sure to have no zone, no nanoseconds, and no date or time that the type lacks. Nearly all are so.
bool isPlainTemporal(std::string_view text, LogicalTypeId type) {
  constexpr size_t kDateLength = std::string_view("2000-01-01").size();
  constexpr size_t kTimeLength = std::string_view("00:00:00").size();
  constexpr size_t kFractionLength = std::string_view(".000000").size();
  if (type == LogicalTypeId::DATE) return text.size() <= kDateLength;
  const size_t time = type == LogicalTypeId::TIME ? 0 : kDateLength + 1;
  if (text.ends_with('Z')) text.remove_suffix(1);
  const size_t end = time + kTimeLength;
  if (text.size() < end || text.size() > end + kFractionLength || text[time + 2] != ':' || text[time + 5] != ':')
    return false;
  return std::ranges::all_of(text.substr(end), [](char c) { return c == '.' || (c >= '0' && c <= '9'); });
}

Loss lossInTime(std::string_view text) {
  duckdb::idx_t end = 0;
  duckdb::dtime_t time;
  int32_t nanoseconds = 0;
  // What this refuses, DuckDB has read as a timestamp and cut the date from.
  if (!duckdb::Time::TryConvertInterval(text.data(), text.size(), end, time, false, &nanoseconds)) return Loss::Value;
  if (text.find_first_not_of(" +-0:Z", end) != std::string_view::npos) return Loss::Value;
  return nanoseconds == 0 ? Loss::None : Loss::Nanoseconds;
}

}  // namespace

Loss lossInInteger(std::string_view text, int64_t value) {
  text = trim(text);
  if (text.find_first_of("xXbB") != std::string_view::npos) return Loss::None;
  if (DecimalDigits(text) != DecimalDigits(std::to_string(value))) return Loss::Value;
  return text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9' ? Loss::LeadingZeros : Loss::None;
}

Loss lossInDouble(std::string_view text, double value) {
  if (std::abs(value) < kExactDoubleLimit || text.find_first_of("eEnN") != std::string_view::npos) return Loss::None;
  // Programs print a large double in full, or as its fewest digits and then zeros.
  const DecimalDigits written(text);
  const bool isKept = std::isfinite(value) && (written == DecimalDigits(fmt::format("{:.0f}", value)) ||
                                               written == DecimalDigits(fmt::format("{}", value)));
  return isKept ? Loss::None : Loss::Value;
}

Loss lossInTemporal(std::string_view text, LogicalTypeId type) {
  using duckdb::Timestamp;
  if (isPlainTemporal(text, type)) return Loss::None;
  if (type == LogicalTypeId::TIME) return lossInTime(text);
  duckdb::timestamp_t instant;
  duckdb::timestamp_t local;
  int32_t nanoseconds = 0;
  constexpr auto kSuccess = duckdb::TimestampCastResult::SUCCESS;
  if (Timestamp::TryConvertTimestamp(text.data(), text.size(), instant, true, &nanoseconds) != kSuccess ||
      Timestamp::TryConvertTimestamp(text.data(), text.size(), local, false) != kSuccess) {
    // A date can lie beyond every timestamp. With a time of day, the cast has dropped a zone or some other tail.
    return text.find(':') == std::string_view::npos ? Loss::None : Loss::Value;
  }
  if (instant != local) return Loss::Value;
  if (type == LogicalTypeId::DATE && Timestamp::IsFinite(local) && Timestamp::GetTime(local).micros != 0)
    return Loss::Value;
  return nanoseconds == 0 ? Loss::None : Loss::Nanoseconds;
}

const char* typeThatHolds(std::string_view text, LogicalTypeId type, Loss loss) {
  constexpr size_t kHugeintDigits = 38;
  if (loss == Loss::Nanoseconds) return type == LogicalTypeId::TIME ? "TIME_NS" : "TIMESTAMP_NS";
  if (loss == Loss::LeadingZeros) return "VARCHAR";
  switch (type) {
    case LogicalTypeId::BIGINT:
      return text == "true" || text == "false" ? "VARCHAR" : "DOUBLE";
    case LogicalTypeId::DOUBLE:
      return text.size() <= kHugeintDigits && text.find_first_of(".,") == std::string_view::npos ? "HUGEINT"
                                                                                                 : "VARCHAR";
    case LogicalTypeId::DATE:
      return lossInTemporal(text, LogicalTypeId::TIMESTAMP) == Loss::Value ? "TIMESTAMPTZ" : "TIMESTAMP";
    case LogicalTypeId::TIMESTAMP:
      return "TIMESTAMPTZ";
    default:
      return "VARCHAR";
  }
}

void warnOfLoss(const std::string& path, const std::string& column, Loss loss, const std::string& mend) {
  warnUser("LOST_DIGITS", fmt::format(R"(in "{}", the guessed type of column "{}" drops {}; {} keeps them)", path,
                                      column, loss == Loss::LeadingZeros ? "leading zeros" : "nanoseconds", mend));
}

}  // namespace bobbin
