#pragma once

#include <mutex>

#include "task_runner/row_writer.h"

namespace bobbin {

/// A partial aggregate whose keys hardly repeat costs a large hash table and saves nothing. This watches the first keys
/// on their way into it, and if they are nearly all different sends the remaining rows straight to the output, each as
/// a group of its own. It must outlive the plan's run.
class PartialBypass {
 public:
  explicit PartialBypass(Output output) : output_(output) {}

  /// Does nothing unless the root is a partial step that single rows can stand for.
  void install(LogicalOperator& root);
  /// For one thread to write what it diverts. Thread-safe.
  RowWriter& addWriter(ClientContext& context, const vector<LogicalType>& types);
  /// Call once the plan has run. DuckDB does not always tell an operator that its input has ended.
  void finish();

  const Output& output() const { return output_; }

 private:
  const Output output_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<RowWriter>> writers_;
};

}  // namespace bobbin
