#pragma once

#include "engine/engine.h"
#include "protocol/client.h"

// A query of constants or of the catalog alone runs in the planner, and so waits for no container. The planner shares
// the coordinator's machine, so whatever may be large or slow is left to the cluster.
namespace bobbin {

enum class LocalQuery : uint8_t {
  /// It reads no table, file or series.
  Constant,
  /// A client's query of the catalog, which may also count through a series. These join a dozen small views, so their
  /// size is judged by DuckDB's estimates, and not by bounds.
  LookUp,
};

/// Nothing if it is for the cluster. Ask before it is optimised, which may fold its scans away.
std::optional<LocalQuery> localKindOf(LogicalOperator& unoptimised, bool isFromClient);

struct ConstantResult {
  std::vector<std::string> pages;
  uint64_t rows = 0;
};

/// Replaces the catalog's functions by their rows, and then tells whether the plan is sure to take only a moment.
bool prepareConstantQuery(Engine& engine, Plan& plan, LocalQuery kind);

/// Runs a prepared plan. Nothing if its result is too large to travel with a block.
std::optional<ConstantResult> renderConstantQuery(Engine& engine, Plan plan, const vector<CellFormat>& clientFormats);

}  // namespace bobbin
