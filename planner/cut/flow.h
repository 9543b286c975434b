#pragma once

#include "planner/cut/input.h"

namespace bobbin {

/// One way of dealing a subtree's work out to tasks. How many is decided only when its block is complete.
struct Branch {
  enum class Kind : uint8_t {
    /// One task.
    Whole,
    /// Runs of one scan's pieces. A run is a stretch of neighbours.
    Files,
    /// Ranges of a key, across scans that are clustered on it.
    KeyRanges,
    /// Runs of partitions, across exchanges that are partitioned alike.
    Partitions,
    /// Runs of the tasks that wrote one exchange.
    Producers,
    /// Stretches of a `range` or `generate_series`.
    Series,
  };

  /// An input of which each task gets a share.
  struct Driver {
    Input* input = nullptr;
    /// KeyRanges: the key's column. Producers: which of the input's blocks.
    idx_t which = 0;
  };

  Kind kind = Kind::Whole;
  std::vector<Driver> drivers;
  /// Inputs that every task reads whole.
  std::vector<Input*> shared;
  /// Whether a heavy partition of the first driver may go to several tasks, each with all of the others' partition.
  bool splitsSkew = false;
  /// The same for the second driver, a join's build side. With both, each share of one meets each share of the other.
  bool splitsBuildSkew = false;
  /// Whether each partition must have a task to itself.
  bool keepsPartitionsApart = false;
  uint64_t fewestTasks = 1;
  /// Whether a row costs so much, as in a join with no equality, that even few are worth spreading.
  bool isCostly = false;
};

/// Expressions that are equal in every row.
using KeyClass = vector<SharedExpr>;

/// How a subtree's rows lie across the tasks of the block that will hold it.
struct Flow {
  /// More than one after a UNION ALL: a task serves one branch, and sees the others' inputs as empty.
  std::vector<Branch> branches{Branch{}};
  Order order = Order::AsRead;
  /// Whether it is one task, cheap, and gives the same rows every time, so that each of many tasks may compute it.
  bool isRepeatable = false;
  /// Partitions: what rows are hashed on. KeyRanges: the key. Files: each column of the scan, any of which may turn out
  /// to be clustered.
  vector<KeyClass> keys;
  /// If any, the block runs only these of the tasks that the branches were dealt out to.
  std::vector<TaskSpec> tasks;

  /// One task that reads these inputs whole.
  static Flow whole(std::vector<Input*> inputs, Order order, bool isRepeatable);
  /// The input dealt out to tasks, however small it is.
  static Flow spread(Input& input);

  bool is(Branch::Kind kind) const { return branches.size() == 1 && branches[0].kind == kind; }
  bool isSingle() const { return is(Branch::Kind::Whole); }
  bool isHashed() const { return is(Branch::Kind::Partitions) && !keys.empty(); }
  uint32_t partitionCount() const { return branches[0].drivers[0].input->blocks[0]->partitions(); }
  /// How many rows its tasks start from.
  uint64_t rowsRead() const;

  /// Every task also reads all that `single` reads.
  void share(const Flow& single);
  /// Follows the keys through an operator that outputs `expressions` under `tableIndex` and hides all else.
  void projectKeys(const Exprs& expressions, idx_t tableIndex);

  /// For each hash key, the index of an equal one among `candidates`. Nothing unless all are found.
  std::optional<std::vector<idx_t>> hashKeysAmong(const Exprs& candidates) const;
  /// The flow dealt out by ranges of `key`, if its files are clustered on that.
  std::optional<Flow> byRangesOf(const Expression& key) const;
  /// The flow dealt out so that rows equal in `keys` meet in one task, if that takes no exchange.
  std::optional<Flow> groupedBy(const Exprs& keys) const;
};

/// Whether the expression is one of the class.
bool includes(const KeyClass& keys, const Expression& expression);

}  // namespace bobbin
