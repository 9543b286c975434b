#pragma once

#include "engine/engine.h"

// A query of constants or of the catalog alone runs in the planner, and so waits for no container. The planner shares
// the coordinator's machine, so whatever may be large or slow is left to the cluster.
namespace bobbin {

/// Whether the plan reads no table, file or series. Ask before it is optimised, which may fold those away.
bool readsOnlyConstants(LogicalOperator& unoptimised);

struct ConstantResult {
  std::vector<std::string> pages;
  uint64_t rows = 0;
};

/// Replaces the catalog's functions by their rows, and then tells whether the plan is sure to take only a moment.
bool prepareConstantQuery(Engine& engine, Plan& plan);

/// Runs a prepared plan. Nothing if its result is too large to travel with a block.
std::optional<ConstantResult> renderConstantQuery(Engine& engine, Plan plan);

}  // namespace bobbin
