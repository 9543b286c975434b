#pragma once

#include "engine/engine.h"
#include "task_runner/row_writer.h"

namespace bobbin {

/// Runs a plan whose root is a COPY. Its files go to the staging directory under names of this attempt's own, and the
/// task's output lists them, so that only the files of a chosen attempt can ever be published.
void runCopy(Engine& engine, Plan plan, Output output);

}  // namespace bobbin
