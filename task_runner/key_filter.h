#pragma once

#include "engine/block_plan.h"
#include "task_runner/task_run.h"

namespace bobbin {

/// The keys of a join's build side: a bitmap where they are integers that lie close together, else a Bloom filter.
/// It may claim a key that it does not hold, but never the reverse. Thread-safe.
class KeySet {
 public:
  /// Reads the build side.
  KeySet(const KeyFilterSpec& spec, TaskRun& run);

  /// Returns how many it may hold.
  idx_t test(Vector& keys, idx_t count, bool* mayHold) const;
  /// The least and the greatest key, if they are integers and none is NULL.
  std::optional<std::pair<Value, Value>> range() const;

 private:
  /// Integers as they are, and anything else by its hash.
  void toWords(Vector& keys, duckdb::UnifiedVectorFormat& format, idx_t count, int64_t* words) const;
  void fill(const std::vector<int64_t>& words);

  const LogicalType type_;
  const bool isInteger_;
  bool holdsNull_ = false;
  bool isExact_ = false;
  int64_t least_ = INT64_MAX;
  int64_t greatest_ = INT64_MIN;
  std::vector<uint64_t> bits_;
};

/// Makes the scan in `slot`, which may have filters above it, drop the rows whose key the set does not hold.
void applyKeyFilter(Plan& slot, idx_t scanColumn, std::shared_ptr<const KeySet> keys);

}  // namespace bobbin
