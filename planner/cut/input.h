#pragma once

#include "duckdb/planner/operator/logical_extension_operator.hpp"
#include "planner/cut/file_set.h"

namespace bobbin {

/// How much of its order a stream of rows has to keep.
enum class Order : uint8_t { None, AsRead, Sorted };

/// A block that has been handed to the cluster.
struct StoredBlock {
  BlockId id = 0;
  vector<LogicalType> types;
  Order order = Order::None;
  /// Set once the block has run.
  std::optional<BlockOutput> output;

  uint64_t bytes() const;
  uint32_t partitions() const { return static_cast<uint32_t>(output.value().partitionBytes.size()); }
  uint32_t tasks() const { return static_cast<uint32_t>(output.value().taskBytes.size()); }
};
using StoredBlocks = vector<shared_ptr<StoredBlock>>;

using SharedExpr = shared_ptr<Expression>;

/// A leaf of a plan that is being cut: files, a series, rows computed in the planner, or the output of earlier blocks.
/// It has the column bindings of whatever it replaced.
class Input : public duckdb::LogicalExtensionOperator {
 public:
  using Kind = InputSpec::Kind;

  Input(uint32_t id, Kind kind, vector<ColumnBinding> bindings, vector<LogicalType> types);

  /// Null unless the operator is an input, and of that kind.
  static Input* from(LogicalOperator& op);
  static Input* from(LogicalOperator& op, Kind kind);

  /// The same input, with the same id, for another block.
  unique_ptr<Input> copy() const;

  /// Whether every block that it reads has run, so that its size is known.
  bool isMeasured() const;
  /// About how many bytes reading it decodes, and its rows; for an exchange that has not been measured, 0.
  uint64_t weight() const;
  uint64_t rows() const;
  /// The index of the column that `expression` refers to, if it is just that.
  std::optional<idx_t> indexOf(const Expression& expression) const;
  string label() const;

  vector<ColumnBinding> GetColumnBindings() override { return spec.bindings; }
  idx_t EstimateCardinality(ClientContext&) override { return rows(); }
  duckdb::PhysicalOperator& CreatePlan(ClientContext&, duckdb::PhysicalPlanGenerator&) override;

  InputSpec spec;

  // Exchange.
  StoredBlocks blocks;
  /// What the block was hashed on, if it was.
  vector<SharedExpr> hashKeys;
  /// Whether partitions hold ranges of a sort key.
  bool isRanged = false;
  /// Whether one task must read it all.
  bool isGathered = false;

  // Files.
  shared_ptr<FileSet> files;
  /// How many joins above it have a key filter coming, which it waits for.
  uint32_t pendingKeyFilters = 0;
  /// The build side of each of `spec.keyFilters`.
  std::vector<StoredBlocks> keyFilterBlocks;

  // Series and Rows.
  int64_t first = 0;
  uint64_t count = 0;

 protected:
  void ResolveTypes() override { types = spec.types; }
};

/// The weight of all the inputs in a subtree.
uint64_t weightReadBy(LogicalOperator& subtree);

}  // namespace bobbin
