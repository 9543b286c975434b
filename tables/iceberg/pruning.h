#pragma once

#include "tables/iceberg/manifest.h"

namespace bobbin::iceberg {

/// A condition on rows, as DuckDB means it: NaN is greater than every number. The default holds for all.
struct Predicate {
  enum class Test : uint8_t { All, Any, IsNull, IsNotNull, Equal, NotEqual, Less, AtMost, Greater, AtLeast };

  Test test = Test::All;
  int32_t field = 0;
  /// Never none, nor NaN.
  Datum value;
  /// Of All and Any.
  std::vector<Predicate> parts;
};

/// Tells from a table's statistics where rows that meet a predicate can be. Thread-safe.
class Pruner {
 public:
  Pruner(const Metadata& table, Predicate predicate);

  bool mayMatch(const Manifest& manifest) const;
  bool mayMatch(int32_t specId, const std::vector<Datum>& partition) const;
  /// Of a file of deletes, only the partition tells.
  bool mayMatch(const DataFile& file) const;
  bool allRowsMatch(const DataFile& file) const;

 private:
  struct Range;

  void noteTypes(const Metadata& table, const Predicate& predicate);
  Range rangeIn(const DataFile& file, int32_t field) const;
  /// `rangeAt` gives that of the spec's field at an index.
  bool partitionsMayMatch(const Predicate& test, int32_t specId, const std::function<Range(size_t)>& rangeAt) const;

  const Predicate predicate_;
  std::map<int32_t, PartitionSpec> specs_;
  std::map<int32_t, Type> types_;
};

/// The live files of these manifests that may match, oldest first.
std::vector<DataFile> filesMatching(const TableFiles& files, std::vector<Manifest> manifests, const Pruner& pruner);

}  // namespace bobbin::iceberg
