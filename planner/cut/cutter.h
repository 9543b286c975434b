#pragma once

#include <set>

#include "planner/cut/block_graph.h"

namespace bobbin {

/// A rule's answer: the subtree's flow, or nothing while the subtree waits for a block to run.
using Spread = std::optional<Flow>;

/// Cuts one optimised plan into blocks.
///
/// It passes over the plan again and again. Each operator's rule either says how the operator's rows lie across tasks,
/// or cuts a child off as a block and waits. When that block has run, the next pass finds an Input of known size in the
/// child's place, so rules decide from measurements and keep almost no state. A pass visits every branch, which lets
/// independent blocks run at once. For one thread.
class Cutter {
 public:
  Cutter(const CutContext& context, Plan plan);

  /// Cuts until all that is left is the last block, and runs that too.
  shared_ptr<StoredBlock> run(Destination destination);

  // For rules. A slot is the pointer by which a parent holds an operator, so that a rule can put another there.

  /// Applies the rule of the operator in the slot, unless an earlier pass has found its flow.
  Spread visit(Plan& slot);
  /// Replaces the subtree by an Input that reads its output. A rule returns what this returns: nothing.
  Spread cut(Plan& slot, const Flow& flow, Destination destination = {});
  Spread cutByHash(Plan& slot, const Flow& flow, const Exprs& keys);
  /// The same for a subtree that ends in a partial aggregate or DISTINCT.
  Spread cutAfterPartial(Plan& slot, const Flow& flow, const Exprs& keys);
  /// The subtree's flow as one task.
  Spread gather(Plan& slot, const Flow& flow);
  /// Runs the operator, whose children have been visited, in one task for want of a rule.
  Spread fallBack(LogicalOperator& op, const string& code, const string& reason);
  /// Another reader of what `input` reads.
  Plan readAgain(const Input& input, vector<ColumnBinding> bindings);
  /// Replaces the operator in the slot, and visits its successor.
  Spread replace(Plan& slot, Plan successor);
  /// Makes the whole plan refer to `to` where it referred to `from`.
  void rebind(const vector<ColumnBinding>& from, const vector<ColumnBinding>& to);
  /// For a subtree, how many partitions its exchange should have.
  uint32_t partitionsFor(LogicalOperator& subtree) const;

  const CutContext& context() const { return context_; }
  BlockGraph& graph() { return graph_; }
  idx_t newTableIndex() const;

  /// A scan that a join's build side can filter.
  struct FilterTarget {
    Input* scan = nullptr;
    /// The scan's binding index, and the index of the join's key.
    idx_t column = 0;
    idx_t key = 0;
    /// Whether the scan is what the join's probe side is dealt out by.
    bool drivesProbe = false;
  };
  /// By join: the scans that wait for its build side.
  std::map<const LogicalOperator*, std::vector<FilterTarget>> heldScans;
  /// The joins whose build side has had its repeats dropped, and those whose build side has been dealt out again to
  /// make its producers small. Each is worth doing once.
  std::set<const LogicalOperator*> reducedJoins;
  std::set<const LogicalOperator*> scatteredJoins;
  /// The tasks below a limit, of which the first have run as blocks.
  struct LimitWaves {
    std::vector<TaskSpec> tasks;
    size_t tasksRun = 0;
    StoredBlocks blocks;
    /// The block that has a row if `blocks` have enough.
    shared_ptr<StoredBlock> proof;
  };
  std::map<const LogicalOperator*, LimitWaves> limitWaves;
  /// A window whose rows have been dealt out by ranges: one row about each range, and the rows that each lends to later
  /// ranges and to earlier ones. Null where they are not needed.
  struct RangedWindow {
    shared_ptr<StoredBlock> summaries;
    std::array<shared_ptr<StoredBlock>, 2> neighbours;
    bool hasBegun = false;
  };
  std::map<const LogicalOperator*, RangedWindow> rangedWindows;
  /// By sort or window: the block that samples its keys.
  std::map<const LogicalOperator*, shared_ptr<StoredBlock>> samples;
  /// By mark join: the block that holds its build side's null summary.
  std::map<const LogicalOperator*, shared_ptr<StoredBlock>> nullSummaries;
  /// Set by the rule for a COPY.
  WriteSpec* write = nullptr;

 private:
  Spread applyRule(Plan& slot);
  Spread spreadInput(Input& input) const;

  const CutContext& context_;
  BlockGraph graph_;
  Plan root_;
  std::map<const LogicalOperator*, Flow> flows_;
};

}  // namespace bobbin
