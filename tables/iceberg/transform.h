#pragma once

#include "tables/iceberg/schema.h"

namespace bobbin::iceberg {

/// How a partition's value follows from a column's.
struct Transform {
  /// A table with an unknown one can be read, but not written.
  enum class Kind : uint8_t { Identity, Year, Month, Day, Hour, Void, Bucket, Truncate, Unknown };

  Kind kind = Kind::Identity;
  int32_t width = 0;

  static Transform named(std::string_view name);
  std::string name() const;

  bool appliesTo(const Type& source) const;
  Type resultOf(const Type& source) const;
  bool keepsOrder() const { return kind <= Kind::Hour || kind == Kind::Truncate; }
  Datum apply(const Type& source, const Datum& value) const;
};

struct PartitionField {
  int32_t id = 0;
  std::string name;
  int32_t sourceId = 0;
  Type sourceType;
  Transform transform;

  Type type() const { return transform.resultOf(sourceType); }
};
using PartitionSpec = std::vector<PartitionField>;

}  // namespace bobbin::iceberg
