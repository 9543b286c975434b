#include "engine/postgres/types.h"

#include <array>

namespace bobbin::postgres {
namespace {

const LogicalType* elementOf(const LogicalType& type) {
  if (type.id() == LogicalTypeId::LIST) return &duckdb::ListType::GetChildType(type);
  return type.id() == LogicalTypeId::ARRAY ? &duckdb::ArrayType::GetChildType(type) : nullptr;
}

Oid oidOf(const LogicalType& type) {
  using enum LogicalTypeId;
  if (type.IsNested() || type.IsJSONType()) return Oid::Json;
  switch (type.id()) {
    case BOOLEAN:
      return Oid::Bool;
    case TINYINT:
    case UTINYINT:
    case SMALLINT:
      return Oid::Int2;
    case USMALLINT:
    case INTEGER:
      return Oid::Int4;
    case UINTEGER:
    case BIGINT:
      return Oid::Int8;
    case UBIGINT:
    case HUGEINT:
    case UHUGEINT:
    case BIGNUM:
    case DECIMAL:
      return Oid::Numeric;
    case FLOAT:
      return Oid::Float4;
    case DOUBLE:
      return Oid::Float8;
    case BLOB:
      return Oid::Bytea;
    case BIT:
      return Oid::Varbit;
    case UUID:
      return Oid::Uuid;
    case DATE:
      return Oid::Date;
    case TIME:
      return Oid::Time;
    case TIME_TZ:
      return Oid::TimeTz;
    case TIMESTAMP:
    case TIMESTAMP_SEC:
    case TIMESTAMP_MS:
      return Oid::Timestamp;
    case TIMESTAMP_TZ:
      return Oid::TimestampTz;
    case INTERVAL:
      return Oid::Interval;
    default:
      // With the times that have nanoseconds, which PostgreSQL's would lose.
      return Oid::Text;
  }
}

}  // namespace

std::span<const BaseType> baseTypes() {
  using enum LogicalTypeId;
  static constexpr auto kTypes = std::to_array<BaseType>({
      {Oid::Bool, 1000, "bool", "boolean", 1, 'B', "bool", BOOLEAN},
      {Oid::Bytea, 1001, "bytea", "bytea", -1, 'U', "bytea", BLOB},
      {Oid::Char, 1002, "char", "\"char\"", 1, 'Z', "char", VARCHAR},
      {Oid::Name, 1003, "name", "name", 64, 'S', "name", VARCHAR},
      {Oid::Int8, 1016, "int8", "bigint", 8, 'N', "int8", BIGINT},
      {Oid::Int2, 1005, "int2", "smallint", 2, 'N', "int2", SMALLINT},
      {Oid::Int4, 1007, "int4", "integer", 4, 'N', "int4", INTEGER},
      {Oid::Text, 1009, "text", "text", -1, 'S', "text", VARCHAR},
      {Oid::ObjectId, 1028, "oid", "oid", 4, 'N', "oid", UINTEGER},
      {Oid::Json, 199, "json", "json", -1, 'U', "json_", VARCHAR},
      {Oid::Float4, 1021, "float4", "real", 4, 'N', "float4", FLOAT},
      {Oid::Float8, 1022, "float8", "double precision", 8, 'N', "float8", DOUBLE},
      {Oid::Bpchar, 1014, "bpchar", "character", -1, 'S', "bpchar", VARCHAR},
      {Oid::Varchar, 1015, "varchar", "character varying", -1, 'S', "varchar", VARCHAR},
      {Oid::Date, 1182, "date", "date", 4, 'D', "date_", DATE},
      {Oid::Time, 1183, "time", "time without time zone", 8, 'D', "time_", TIME},
      {Oid::Timestamp, 1115, "timestamp", "timestamp without time zone", 8, 'D', "timestamp_", TIMESTAMP},
      {Oid::TimestampTz, 1185, "timestamptz", "timestamp with time zone", 8, 'D', "timestamptz_", TIMESTAMP_TZ},
      {Oid::Interval, 1187, "interval", "interval", 16, 'T', "interval_", INTERVAL},
      {Oid::TimeTz, 1270, "timetz", "time with time zone", 12, 'D', "timetz_", TIME_TZ},
      {Oid::Varbit, 1563, "varbit", "bit varying", -1, 'V', "varbit_", BIT},
      {Oid::Numeric, 1231, "numeric", "numeric", -1, 'N', "numeric_", DECIMAL},
      {Oid::Uuid, 2951, "uuid", "uuid", 16, 'U', "uuid_", UUID},
      {Oid::Jsonb, 3807, "jsonb", "jsonb", -1, 'U', "jsonb_", VARCHAR},
  });
  return kTypes;
}

Type Type::withOid(uint32_t oid) {
  for (const BaseType& base : baseTypes()) {
    if (oid == static_cast<uint32_t>(base.oid) || oid == base.arrayOid) return {&base, oid == base.arrayOid};
  }
  return {};
}

Type Type::of(const LogicalType& type) {
  // PostgreSQL's arrays of arrays must be rectangular, so a list of anything nested is JSON.
  const LogicalType* element = elementOf(type);
  const bool isArray = element && !element->IsNested();
  return {withOid(static_cast<uint32_t>(oidOf(isArray ? *element : type))).base, isArray};
}

ClientColumn describeColumn(string name, const LogicalType& type) {
  const Type mapped = Type::of(type);
  ClientColumn column{std::move(name), mapped.oid(), -1, mapped.isArray ? int16_t{-1} : mapped.base->size};
  const LogicalType& value = mapped.isArray ? *elementOf(type) : type;
  if (value.id() == LogicalTypeId::DECIMAL)
    column.modifier = (duckdb::DecimalType::GetWidth(value) << 16 | duckdb::DecimalType::GetScale(value)) + 4;
  return column;
}

}  // namespace bobbin::postgres
