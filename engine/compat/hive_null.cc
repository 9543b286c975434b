#include "duckdb/common/hive_partitioning.hpp"
#include "engine/compat/check/override.h"
#include "engine/files/hive_partitions.h"
#include "engine/lenient_reading.h"

namespace duckdb {

const bobbin::OverrideOf<Value(ClientContext&, const string&, const string&, const LogicalType&)> kHiveValue(
    "_ZN6duckdb16HivePartitioning8GetValueERNS_13ClientContextERKNSt7__cxx1112basic_stringIcSt11char_"
    "traitsIcESaIcEEESA_"
    "RKNS_11LogicalTypeE");

/// DuckDB takes Hive's name for NULL as a text, and the text `null` as NULL.
Value HivePartitioning::GetValue(ClientContext& context, const string& key, const string& value,
                                 const LogicalType& type) {
  if (bobbin::spellsNull(value)) return Value(type);
  if (type == LogicalType::VARCHAR && StringUtil::CIEquals(value, "null") && !bobbin::isLenient(context)) return value;
  return kHiveValue.original()(context, key, value, type);
}

}  // namespace duckdb
