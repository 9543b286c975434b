#pragma once

#include "planner/cut/block_graph.h"

namespace bobbin {

using ColumnStatistics = std::map<idx_t, shared_ptr<duckdb::BaseStatistics>>;

/// Makes the scan of an empty catalog table stand for rows that live in these blocks. Call it before optimising, or
/// the table's emptiness would be built into the plan.
void redirectTableScan(LogicalGet& get, StoredBlocks blocks, ColumnStatistics statistics);

/// Replaces each table function that a runner could not simply call again by an Input.
void replaceLeaves(const CutContext& context, BlockGraph& graph, Plan& plan);

/// Whether the scan's rows follow from its arguments, a script's table, or the versions of the files that it pins.
bool readsFixedRows(LogicalGet& get);

}  // namespace bobbin
