#pragma once

#include <deque>

#include "planner/cut/flow.h"

namespace bobbin {

/// What a block does with its rows.
struct Destination {
  OutputSpec::Kind kind = OutputSpec::Kind::Plain;
  /// Hash, Range and Sample. A hash ignores the directions.
  vector<duckdb::BoundOrderByNode> keys;
  uint32_t partitions = 1;
  vector<string> bounds;
  Collect collect = Collect::No;
  string collectHeader;
  vector<string> notNull;
  WriteSpec write;
  bool followsPartialStep = false;
  /// Whether later statements read it.
  bool isTable = false;
  /// Whether the block picks rows to stand for others, and any choice gives its readers the same answer.
  bool anyChoiceServes = false;
  vector<CellFormat> clientFormats;

  static Destination hash(const Exprs& keys, uint32_t partitions);
};

/// A statement's blocks: turns finished subtrees into blocks, hands them to the cluster and waits for their sizes.
/// For one thread.
class BlockGraph {
 public:
  explicit BlockGraph(const CutContext& context) : context_(context), nextBlock_(context.statement.firstBlock) {}

  /// Makes a block of the subtree, and submits it without waiting.
  shared_ptr<StoredBlock> add(Plan plan, const Flow& flow, Destination destination);
  /// Always the oldest, so that the plan does not depend on which block happens to finish first. False if all have run.
  bool awaitOne();
  void awaitAll();

  uint32_t newInputId() { return nextInput_++; }
  /// A leaf that reads all columns of the blocks' output.
  unique_ptr<Input> read(StoredBlocks blocks, vector<ColumnBinding> bindings, vector<LogicalType> types);

  /// What to tell people about an operator, in whichever block it ends up.
  struct Remarks {
    string label;
    string decision;
    std::optional<Fallback> fallback;
  };
  Remarks& remarks(const LogicalOperator& op) { return remarks_[&op]; }
  /// Operators are known by their address, so none is freed before the statement ends.
  void retire(Plan plan) { retired_.push_back(std::move(plan)); }

 private:
  OutputSpec addKeys(Plan& plan, Destination& destination);
  void describe(LogicalOperator& op, BlockDescription& description);
  vector<InputSpec> takeInputs(Plan& plan);

  const CutContext& context_;
  BlockId nextBlock_;
  uint32_t nextInput_ = 0;
  std::deque<shared_ptr<StoredBlock>> running_;
  std::map<const LogicalOperator*, Remarks> remarks_;
  vector<Plan> retired_;
};

}  // namespace bobbin
