#include "engine/postgres/value_formats.h"

#include <fmt/format.h>

#include "common/bytes.h"
#include "duckdb/common/types/timestamp.hpp"

namespace bobbin::postgres {
namespace {

/// Takes DuckDB's mark of the era out of the middle. Returns what PostgreSQL has at the end.
std::string_view appendWithoutEra(string& out, std::string_view text) {
  constexpr std::string_view kEra = " (BC)";
  const size_t era = text.find(kEra);
  out += text.substr(0, era);
  if (era == std::string_view::npos) return "";
  out += text.substr(era + kEra.size());
  return " BC";
}

}  // namespace

void appendFloatText(string& out, std::string_view text) {
  if (text.ends_with("nan")) {
    out += "NaN";
  } else if (text.ends_with("inf")) {
    out += text.starts_with('-') ? "-Infinity" : "Infinity";
  } else {
    out += text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
  }
}

void appendNumericText(string& out, std::string_view text) {
  const size_t sign = text.starts_with('-') ? 1 : 0;
  out.append(text.substr(0, sign)).append(text[sign] == '.' ? "0" : "").append(text.substr(sign));
}

void appendDateText(string& out, std::string_view text) {
  const std::string_view era = appendWithoutEra(out, text);
  out += era;
}

void appendZonedText(string& out, duckdb::timestamp_t instant, duckdb::timestamp_t local) {
  const std::string_view era = appendWithoutEra(out, duckdb::Timestamp::ToString(local));
  if (!duckdb::Timestamp::IsFinite(instant)) return;
  // DuckDB's own text drops the seconds of an offset, and so names another instant.
  const int64_t offset = (local.value - instant.value) / duckdb::Interval::MICROS_PER_SEC;
  const int64_t seconds = std::abs(offset);
  fmt::format_to(std::back_inserter(out), "{}{:02}", offset < 0 ? '-' : '+', seconds / 3600);
  if (seconds % 3600 != 0) out += fmt::format(":{:02}", seconds / 60 % 60);
  if (seconds % 60 != 0) out += fmt::format(":{:02}", seconds % 60);
  out += era;
}

void appendIntervalText(string& out, duckdb::interval_t interval) {
  const size_t start = out.size();
  bool followsNegative = false;
  const auto beginPart = [&](int64_t value) {
    out += out.size() > start ? " " : "";
    out += value > 0 && followsNegative ? "+" : "";
    followsNegative = value < 0;
  };
  for (const auto& [count, unit] :
       {std::pair(interval.months / 12, "year"), {interval.months % 12, "mon"}, {interval.days, "day"}}) {
    if (count == 0) continue;
    beginPart(count);
    out += fmt::format("{} {}{}", count, unit, count == 1 ? "" : "s");
  }
  if (interval.micros == 0 && out.size() > start) return;
  beginPart(interval.micros);
  const uint64_t micros = interval.micros < 0 ? -static_cast<uint64_t>(interval.micros) : interval.micros;
  const uint64_t seconds = micros / 1'000'000;
  out += fmt::format("{}{:02}:{:02}:{:02}", interval.micros < 0 ? "-" : "", seconds / 3600, seconds / 60 % 60,
                     seconds % 60);
  if (micros % 1'000'000 == 0) return;
  out += fmt::format(".{:06}", micros % 1'000'000);
  out.erase(out.find_last_not_of('0') + 1);
}

void appendByteaText(string& out, std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  out += "\\x";
  for (const unsigned char byte : bytes) out.append({kDigits[byte >> 4], kDigits[byte & 15]});
}

void appendArrayElement(string& out, std::string_view element) {
  const bool looksNull = element.size() == 4 && duckdb::StringUtil::CIEquals(string(element), "null");
  if (!element.empty() && !looksNull && element.find_first_of("{},\"\\ \t\n\r\v\f") == std::string_view::npos) {
    out += element;
    return;
  }
  out += '"';
  for (const char c : element) out.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
  out += '"';
}

void appendNumericBinary(string& out, std::string_view text) {
  const bool isNegative = text.starts_with('-');
  text.remove_prefix(isNegative ? 1 : 0);
  const int length = static_cast<int>(text.size());
  const int point = static_cast<int>(std::min(text.find('.'), text.size()));
  const int scale = std::max(0, length - point - 1);
  // The group of weight 0 ends at the point.
  const auto groupOf = [&](int weight) {
    const int first = point - (kGroupDigits * (weight + 1)) + (weight < 0 ? 1 : 0);
    int group = 0;
    for (int at = first; at < first + kGroupDigits; ++at)
      group = (10 * group) + (at >= 0 && at < length ? text[at] - '0' : 0);
    return static_cast<int16_t>(group);
  };
  int highest = ((point + kGroupDigits - 1) / kGroupDigits) - 1;
  int lowest = -((scale + kGroupDigits - 1) / kGroupDigits);
  if (highest >= INT16_MAX) throw duckdb::OutOfRangeException("a number of %d digits is too long for a numeric", point);
  while (highest >= lowest && groupOf(highest) == 0) --highest;
  while (highest >= lowest && groupOf(lowest) == 0) ++lowest;
  appendBigEndian<int16_t>(out, static_cast<int16_t>(highest - lowest + 1));
  appendBigEndian<int16_t>(out, static_cast<int16_t>(highest < lowest ? 0 : highest));
  appendBigEndian<uint16_t>(out, isNegative ? kNegativeSign : 0);
  appendBigEndian<int16_t>(out, static_cast<int16_t>(scale));
  for (int weight = highest; weight >= lowest; --weight) appendBigEndian<int16_t>(out, groupOf(weight));
}

void appendBitsBinary(string& out, std::string_view text) {
  appendBigEndian<uint32_t>(out, text.size());
  for (size_t bit = 0; bit < text.size(); ++bit) {
    if (bit % 8 == 0) out += '\0';
    if (text[bit] == '1') out.back() = static_cast<char>(out.back() | 0x80 >> bit % 8);
  }
}

}  // namespace bobbin::postgres
