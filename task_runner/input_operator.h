#pragma once

#include "engine/block_plan.h"
#include "task_runner/task_run.h"

namespace bobbin {

/// The leaf for an input that is not a file scan. It takes on the column bindings of the subtree that was cut away, so
/// nothing above it needs rewriting. The arguments must outlive the plan.
Plan makeInputOperator(const InputSpec& input, const InputSlice* slice, TaskRun& run, bool parallel);

}  // namespace bobbin
