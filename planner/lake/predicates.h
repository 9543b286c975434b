#pragma once

#include "engine/duck.h"
#include "tables/iceberg/pruning.h"

namespace bobbin::lake {

/// Puts DuckDB's conditions on a scan in the terms that prune files.
class PredicateMaker {
 public:
  /// `fieldOf` gives null for what is not a column of the table.
  PredicateMaker(ClientContext& context, std::function<const iceberg::Field*(ColumnBinding)> fieldOf)
      : context_(context), fieldOf_(std::move(fieldOf)) {}

  /// It holds wherever they all do.
  iceberg::Predicate of(const Exprs& conditions);
  /// Whether each so far holds only there.
  bool isExact() const { return isExact_; }

 private:
  iceberg::Predicate of(const Expression& condition);
  iceberg::Predicate comparison(ExpressionType test, const Expression& column, const Expression& constant);
  const iceberg::Field* fieldIn(const Expression& column) const;
  iceberg::Predicate unknown();

  ClientContext& context_;
  const std::function<const iceberg::Field*(ColumnBinding)> fieldOf_;
  bool isExact_ = true;
};

}  // namespace bobbin::lake
