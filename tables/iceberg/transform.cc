#include "tables/iceberg/transform.h"

#include <array>
#include <chrono>

#include "common/bytes.h"
#include "common/units.h"

namespace bobbin::iceberg {
namespace {

constexpr auto kTransformNames =
    std::to_array<std::string_view>({"identity", "year", "month", "day", "hour", "void", "bucket", "truncate"});
constexpr int64_t kMicrosPerHour = 3'600'000'000;

__int128 floorDivide(__int128 dividend, int64_t divisor) {
  return (dividend / divisor) - (dividend % divisor < 0 ? 1 : 0);
}

/// The 32-bit MurmurHash3 for x86, with seed 0.
uint32_t murmur3(std::string_view bytes) {
  const auto scrambled = [](uint32_t block) { return std::rotl(block * 0xCC9E2D51, 15) * 0x1B873593; };
  uint32_t hash = 0;
  ByteReader in(bytes);
  while (in.rest().size() >= 4) hash = (std::rotl(hash ^ scrambled(in.read<uint32_t>()), 13) * 5) + 0xE6546B64;
  uint32_t tail = 0;
  in.rest().copy(reinterpret_cast<char*>(&tail), sizeof tail);
  hash ^= scrambled(tail) ^ static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85EBCA6B;
  hash = (hash ^ hash >> 13) * 0xC2B2AE35;
  return hash ^ hash >> 16;
}

__int128 monthsOf(__int128 days) {
  // The calendar repeats every 400 years, and std::chrono's years are only 16 bits.
  constexpr int64_t kDaysPerCycle = 146'097;
  const __int128 cycles = floorDivide(days, kDaysPerCycle);
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(static_cast<int64_t>(days - (cycles * kDaysPerCycle)))));
  return (((400 * cycles) + static_cast<int>(date.year()) - 1970) * 12) + static_cast<unsigned>(date.month()) - 1;
}

std::string firstCharacters(const std::string& text, int32_t count) {
  const auto isPastThem = [&](char byte) { return (byte & 0xC0) != 0x80 && count-- == 0; };
  return {text.begin(), std::ranges::find_if(text, isPastThem)};
}

}  // namespace

Transform Transform::named(std::string_view name) {
  const size_t open = name.find('[');
  const auto kind =
      static_cast<Kind>(std::ranges::find(kTransformNames, name.substr(0, open)) - kTransformNames.begin());
  if (kind < Kind::Bucket) return {kind};
  const int32_t width = open == std::string_view::npos
                            ? 0
                            : toInteger<int32_t>(name.substr(open + 1, name.size() - open - 2)).value_or(0);
  return {width > 0 ? kind : Kind::Unknown, width};
}

std::string Transform::name() const {
  const std::string_view word = kTransformNames.at(static_cast<size_t>(kind));
  return kind < Kind::Bucket ? std::string(word) : fmt::format("{}[{}]", word, width);
}

bool Transform::appliesTo(const Type& source) const {
  using enum Type::Kind;
  const Type::Kind type = source.kind;
  if (kind == Kind::Identity || kind == Kind::Void) return !source.isNested();
  if (kind == Kind::Bucket) return !source.isNested() && !source.isFloating() && type != Boolean;
  if (kind == Kind::Truncate) return type == Int || type == Long || type == Decimal || type == String || type == Binary;
  return kind != Kind::Unknown && (type == Timestamp || type == TimestampTz || (type == Date && kind != Kind::Hour));
}

Type Transform::resultOf(const Type& source) const {
  if (kind == Kind::Identity || kind == Kind::Truncate || kind == Kind::Void) return source;
  return {kind == Kind::Day ? Type::Kind::Date : Type::Kind::Int};
}

Datum Transform::apply(const Type& source, const Datum& value) const {
  if (isNone(value) || kind == Kind::Void) return {};
  if (kind == Kind::Identity) return value;
  if (kind == Kind::Bucket) {
    const Type hashedAs{source.kind == Type::Kind::Decimal ? Type::Kind::Decimal : Type::Kind::Long};
    return __int128{(murmur3(bytesOfDatum(hashedAs, value)) & INT32_MAX) % width};
  }
  if (const auto* text = std::get_if<std::string>(&value))
    return source.kind == Type::Kind::String ? firstCharacters(*text, width) : text->substr(0, width);
  const __int128 number = std::get<__int128>(value);
  if (kind == Kind::Truncate) return floorDivide(number, width) * width;
  if (kind == Kind::Hour) return floorDivide(number, kMicrosPerHour);
  const __int128 days = source.kind == Type::Kind::Date ? number : floorDivide(number, 24 * kMicrosPerHour);
  return kind == Kind::Day ? days : kind == Kind::Month ? monthsOf(days) : floorDivide(monthsOf(days), 12);
}

}  // namespace bobbin::iceberg
