#pragma once

#include <span>

#include "engine/duck.h"
#include "protocol/client.h"

// How DuckDB's types look to a PostgreSQL client. `docs/clients.md` has the table.
namespace bobbin::postgres {

/// PostgreSQL's own numbers, which drivers have built in.
enum class Oid : uint16_t {
  Bool = 16,
  Bytea = 17,
  Char = 18,
  Name = 19,
  Int8 = 20,
  Int2 = 21,
  Int4 = 23,
  Text = 25,
  ObjectId = 26,
  Json = 114,
  Float4 = 700,
  Float8 = 701,
  Bpchar = 1042,
  Varchar = 1043,
  Date = 1082,
  Time = 1083,
  Timestamp = 1114,
  TimestampTz = 1184,
  Interval = 1186,
  TimeTz = 1266,
  Varbit = 1562,
  Numeric = 1700,
  Uuid = 2950,
  Jsonb = 3802,
};

/// A type that is not an array, as in `pg_type`.
struct BaseType {
  Oid oid;
  uint32_t arrayOid;
  const char* name;
  /// What `format_type` says.
  const char* sqlName;
  int16_t size;
  char category;
  /// The stem of the names of its input and output functions, by which some drivers know it.
  const char* functions;
  /// What a value that a client sends becomes.
  LogicalTypeId becomes;
};

std::span<const BaseType> baseTypes();

struct Type {
  const BaseType* base = nullptr;
  bool isArray = false;

  static Type of(const LogicalType& type);
  /// With no `base` if there is no such type here.
  static Type withOid(uint32_t oid);
  uint32_t oid() const { return isArray ? base->arrayOid : static_cast<uint32_t>(base->oid); }
};

ClientColumn describeColumn(string name, const LogicalType& type);

/// From 1970, where DuckDB's dates and times begin, to 2000, where PostgreSQL's do.
constexpr int32_t kEpochDays = 10'957;
constexpr int64_t kEpochMicros = int64_t{kEpochDays} * 86'400'000'000;
/// A binary numeric's digits are groups of this many decimal ones.
constexpr int kGroupDigits = 4;
constexpr uint16_t kNegativeSign = 0x4000;

}  // namespace bobbin::postgres
