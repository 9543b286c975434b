#pragma once

#include "engine/block_plan.h"
#include "storage/storages.h"
#include "task_runner/task_run.h"

namespace bobbin {

/// Where a task's rows go.
struct Output {
  const OutputSpec& spec;
  ExchangeSink& sink;
  TaskRun& run;
  Storages& storages;
  /// If set, it gets the pages, and adds them when their turn comes.
  std::function<void(uint32_t, std::string_view)> holdBack = nullptr;

  /// Thread-safe.
  void addPage(uint32_t partition, std::string_view page) const;
};

/// Turns one thread's rows into pages.
class RowWriter {
 public:
  virtual ~RowWriter() = default;
  virtual void add(DataChunk& chunk) = 0;
  /// Sends what it holds. A writer of rows or of a result may be given more afterwards.
  virtual void finish() = 0;
};

/// `types` are those of the plan's columns.
std::unique_ptr<RowWriter> makeRowWriter(ClientContext& context, const vector<LogicalType>& types, Output output);

/// Roots a plan in the operator that feeds its rows to row writers.
void addOutputOperator(Plan& plan, Output output);

}  // namespace bobbin
