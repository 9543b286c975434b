#include "engine/lake/partition_key.h"

#include "common/bytes.h"
#include "duckdb/main/extension/extension_loader.hpp"

namespace bobbin {
namespace {

iceberg::Datum datumAt(const LogicalType& type, const duckdb::UnifiedVectorFormat& values, idx_t row) {
  using enum duckdb::PhysicalType;
  const idx_t index = values.sel->get_index(row);
  const auto stored = [&]<typename Stored>(Stored) { return reinterpret_cast<const Stored*>(values.data)[index]; };
  if (!values.validity.RowIsValid(index)) return {};
  switch (type.InternalType()) {
    case BOOL:
      return __int128{stored(bool{})};
    case INT16:
      return __int128{stored(int16_t{})};
    case INT32:
      return __int128{stored(int32_t{})};
    case INT64:
      return __int128{stored(int64_t{})};
    case FLOAT:
      return stored(float{});
    case DOUBLE:
      return stored(double{});
    case VARCHAR:
      return stored(duckdb::string_t()).GetString();
    case INT128:
      break;
    default:
      throw duckdb::InvalidInputException("Iceberg has no type like %s", type.ToString());
  }
  const duckdb::hugeint_t number = stored(duckdb::hugeint_t());
  if (type.id() != LogicalTypeId::UUID) return static_cast<__int128>(number.upper) << 64 | number.lower;
  string bytes;
  appendBigEndian<int64_t>(bytes, number.upper ^ INT64_MIN);
  appendBigEndian<uint64_t>(bytes, number.lower);
  return bytes;
}

/// As far as transforms tell types apart.
iceberg::Type sourceTypeOf(const LogicalType& type) {
  using enum iceberg::Type::Kind;
  if (type.IsFloating()) return {Double};
  switch (type.id()) {
    case LogicalTypeId::DATE:
      return {Date};
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_TZ:
      return {Timestamp};
    case LogicalTypeId::DECIMAL:
      return {Decimal};
    case LogicalTypeId::VARCHAR:
      return {String};
    case LogicalTypeId::BLOB:
      return {Binary};
    case LogicalTypeId::UUID:
      return {Uuid};
    default:
      return {Long};
  }
}

void computeKeys(DataChunk& arguments, duckdb::ExpressionState&, Vector& result) {
  std::vector<std::pair<iceberg::Transform, iceberg::Type>> fields;
  for (idx_t column = 0; column + 1 < arguments.ColumnCount(); column += 2) {
    fields.emplace_back(iceberg::Transform::named(arguments.GetValue(column, 0).ToString()),
                        sourceTypeOf(arguments.data[column + 1].GetType()));
    if (!fields.back().first.appliesTo(fields.back().second))
      throw duckdb::InvalidInputException("that transform does not take that type");
  }
  const auto formats = arguments.ToUnifiedFormat();
  auto* keys = duckdb::FlatVector::GetData<duckdb::string_t>(result);
  std::vector<iceberg::Datum> partition(fields.size());
  std::vector<iceberg::Datum> last;
  for (idx_t row = 0; row < arguments.size(); ++row) {
    bool isAsLast = row > 0;
    for (size_t index = 0; index < fields.size(); ++index) {
      const auto& [transform, type] = fields[index];
      partition[index] =
          transform.apply(type, datumAt(arguments.data[(2 * index) + 1].GetType(), formats[(2 * index) + 1], row));
      // The two zeros are equal, but different partitions.
      isAsLast = isAsLast && !type.isFloating() && partition[index] == last[index];
    }
    keys[row] =
        isAsLast ? keys[row - 1] : duckdb::StringVector::AddString(result, iceberg::partitionKeyOf(last = partition));
  }
  if (arguments.AllConstant()) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

}  // namespace

void registerPartitionKey(duckdb::DatabaseInstance& database) {
  duckdb::ScalarFunction function(kPartitionKey, {}, LogicalType::VARCHAR, computeKeys);
  function.varargs = LogicalType::ANY;
  function.null_handling = duckdb::FunctionNullHandling::SPECIAL_HANDLING;
  function.errors = duckdb::FunctionErrors::CAN_THROW_RUNTIME_ERROR;
  duckdb::ExtensionLoader(database, "bobbin").RegisterFunction(function);
}

iceberg::Datum datumOf(const Value& value) {
  Vector one(value);
  duckdb::UnifiedVectorFormat format;
  one.ToUnifiedFormat(1, format);
  return datumAt(value.type(), format, 0);
}

}  // namespace bobbin
