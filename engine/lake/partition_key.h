#pragma once

#include "engine/duck.h"
#include "tables/iceberg/transform.h"

namespace bobbin {

/// The SQL function that takes pairs of a transform's name and a value, and gives `iceberg::partitionKeyOf` their
/// results.
constexpr const char* kPartitionKey = "bobbin_partition_key";

void registerPartitionKey(duckdb::DatabaseInstance& database);

/// The value must be of a type that Iceberg has.
iceberg::Datum datumOf(const Value& value);

}  // namespace bobbin
