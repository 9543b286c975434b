#pragma once

#include "engine/duck.h"
#include "engine/files/exact_text.h"
#include "yyjson.hpp"

namespace bobbin {

/// Finds the JSON values that their type changes, as a guessed BIGINT does 1.5. It visits only the parts of a value
/// that such a type could. Thread-safe.
class JsonCheck {
 public:
  struct Finding {
    Loss loss = Loss::None;
    string column;
    string text;
    LogicalTypeId type = LogicalTypeId::INVALID;
  };

  /// Only the parts that have one of the `checked` types are looked at.
  JsonCheck(string column, const LogicalType& type, const std::set<LogicalTypeId>& checked);

  bool isNeeded() const { return isNeeded_; }
  /// Calls `report` for each loss in a value that DuckDB has read as the type.
  void run(duckdb_yyjson::yyjson_val* value, const std::function<void(const Finding&)>& report) const;

 private:
  bool mayBeChanged(duckdb_yyjson::yyjson_val* value) const;
  void checkScalar(duckdb_yyjson::yyjson_val* value, const std::function<void(const Finding&)>& report) const;

  string column_;
  string key_;
  LogicalTypeId type_;
  LogicalType fullType_;
  bool isNeeded_ = false;
  /// A struct's fields that need checking, a list's elements or a map's values.
  std::vector<JsonCheck> children_;
};

}  // namespace bobbin
