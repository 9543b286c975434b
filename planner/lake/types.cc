#include "planner/lake/types.h"

#include "common/bytes.h"

namespace bobbin::lake {
namespace {

using Kind = iceberg::Type::Kind;
using NamesById = std::map<int32_t, vector<string>>;

constexpr int kWidestDecimal = 38;

void collectNames(const iceberg::Json& mapping, NamesById& names) {
  for (const iceberg::Json& field : mapping) {
    if (const iceberg::Json id = field.value("field-id", iceberg::Json()); !id.is_null())
      names[id] = field.at("names").get<std::vector<string>>();
    collectNames(field.value("fields", iceberg::Json()), names);
  }
}

vector<FieldColumn> columnsWith(const std::vector<iceberg::Field>& fields, NamesById& names) {
  vector<FieldColumn> columns;
  for (const iceberg::Field& field : fields)
    columns.push_back(
        {field.id, field.name, duckTypeOf(field.type), names[field.id], columnsWith(field.type.fields, names)});
  return columns;
}

}  // namespace

LogicalType duckTypeOf(const iceberg::Type& type) {
  switch (type.kind) {
    case Kind::Boolean:
      return LogicalType::BOOLEAN;
    case Kind::Int:
      return LogicalType::INTEGER;
    case Kind::Long:
      return LogicalType::BIGINT;
    case Kind::Float:
      return LogicalType::FLOAT;
    case Kind::Double:
      return LogicalType::DOUBLE;
    case Kind::Date:
      return LogicalType::DATE;
    case Kind::Time:
      return LogicalType::TIME;
    case Kind::Timestamp:
      return LogicalType::TIMESTAMP;
    case Kind::TimestampTz:
      return LogicalType::TIMESTAMP_TZ;
    case Kind::String:
      return LogicalType::VARCHAR;
    case Kind::Uuid:
      return LogicalType::UUID;
    case Kind::Binary:
    case Kind::Fixed:
      return LogicalType::BLOB;
    case Kind::Decimal:
      return LogicalType::DECIMAL(type.size, type.scale);
    case Kind::List:
      return LogicalType::LIST(duckTypeOf(type.fields[0].type));
    case Kind::Map:
      return LogicalType::MAP(duckTypeOf(type.fields[0].type), duckTypeOf(type.fields[1].type));
    case Kind::Struct:
      break;
  }
  if (type.fields.empty()) iceberg::refuse("Bobbin does not support a struct with no field");
  duckdb::child_list_t<LogicalType> fields;
  for (const iceberg::Field& field : type.fields) fields.emplace_back(field.name, duckTypeOf(field.type));
  return LogicalType::STRUCT(std::move(fields));
}

iceberg::Type icebergTypeOf(const LogicalType& type, const string& column) {
  using enum LogicalTypeId;
  const auto part = [&](const string& name, const LogicalType& own) {
    return iceberg::Field{0, name, icebergTypeOf(own, column)};
  };
  const char* instead = "VARCHAR";
  switch (type.id()) {
    case BOOLEAN:
      return {Kind::Boolean};
    case SQLNULL:
    case TINYINT:
    case SMALLINT:
    case INTEGER:
    case UTINYINT:
    case USMALLINT:
      return {Kind::Int};
    case UINTEGER:
    case BIGINT:
      return {Kind::Long};
    case UBIGINT:
      return {Kind::Decimal, 20};
    // A value of 39 digits is an error when it is written.
    case HUGEINT:
    case UHUGEINT:
      return {Kind::Decimal, kWidestDecimal};
    case DECIMAL:
      return {Kind::Decimal, duckdb::DecimalType::GetWidth(type), duckdb::DecimalType::GetScale(type)};
    case FLOAT:
      return {Kind::Float};
    case DOUBLE:
      return {Kind::Double};
    case DATE:
      return {Kind::Date};
    case TIME:
      return {Kind::Time};
    case TIMESTAMP:
    case TIMESTAMP_SEC:
    case TIMESTAMP_MS:
      return {Kind::Timestamp};
    case TIMESTAMP_TZ:
      return {Kind::TimestampTz};
    case UUID:
      return {Kind::Uuid};
    case BLOB:
      return {Kind::Binary};
    case ENUM:
      return {Kind::String};
    case VARCHAR:
      if (duckdb::StringType::GetCollation(type).empty()) return {Kind::String};
      iceberg::refuse("Bobbin does not support a collation in a table of lake, as the column \"{}\" has", column);
    case LIST:
      return {.kind = Kind::List, .fields = {part("element", duckdb::ListType::GetChildType(type))}};
    case ARRAY:
      return {.kind = Kind::List, .fields = {part("element", duckdb::ArrayType::GetChildType(type))}};
    case MAP: {
      iceberg::Type map{
          .kind = Kind::Map,
          .fields = {part("key", duckdb::MapType::KeyType(type)), part("value", duckdb::MapType::ValueType(type))}};
      map.fields[0].isRequired = true;
      return map;
    }
    case STRUCT: {
      if (duckdb::StructType::IsUnnamed(type)) break;
      iceberg::Type fields;
      for (const auto& [name, own] : duckdb::StructType::GetChildTypes(type)) fields.fields.push_back(part(name, own));
      return fields;
    }
    case TIMESTAMP_NS:
      instead = "TIMESTAMP, which drops its nanoseconds, or to VARCHAR";
      break;
    default:
      break;
  }
  iceberg::refuse(
      "Bobbin does not support {} in a table of lake, since Iceberg has no type that holds it. Cast the column \"{}\" "
      "to {}.",
      type.ToString(), column, instead);
}

Value valueOf(const iceberg::Datum& datum, const iceberg::Type& type) {
  const LogicalType wanted = duckTypeOf(type);
  if (iceberg::isNone(datum)) return Value(wanted);
  if (const auto* real = std::get_if<double>(&datum)) return Value::DOUBLE(*real).DefaultCastAs(wanted);
  if (const auto* text = std::get_if<string>(&datum)) {
    if (type.kind != Kind::Uuid) return type.kind == Kind::String ? Value(*text) : Value::BLOB_RAW(*text);
    ByteReader in(*text);
    const int64_t upper = in.readBigEndian<int64_t>() ^ INT64_MIN;
    return Value::UUID(duckdb::hugeint_t(upper, in.readBigEndian<uint64_t>()));
  }
  const __int128 number = std::get<__int128>(datum);
  if (wanted.InternalType() != duckdb::PhysicalType::INT128)
    return Value::Numeric(wanted, static_cast<int64_t>(number));
  return Value::DECIMAL(duckdb::hugeint_t(static_cast<int64_t>(number >> 64), static_cast<uint64_t>(number)), type.size,
                        type.scale);
}

int64_t millisecondsOf(ClientContext& context, const Value& time) {
  // ICU's cast gives NULL for a bad text.
  const Value instant = time.CastAs(context, LogicalType::TIMESTAMP_TZ);
  if (instant.IsNull()) throw duckdb::ConversionException("\"%s\" is not a time", time.ToString());
  return instant.GetValueUnsafe<int64_t>() / 1000;
}

vector<FieldColumn> fieldColumnsOf(const std::vector<iceberg::Field>& fields, const iceberg::Metadata& table) {
  NamesById names;
  if (const string mapping = table.property(kNameMapping); !mapping.empty())
    collectNames(iceberg::parseJson(mapping), names);
  return columnsWith(fields, names);
}

}  // namespace bobbin::lake
