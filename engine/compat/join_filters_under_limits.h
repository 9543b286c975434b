#pragma once

#include "duckdb/optimizer/join_filter_pushdown_optimizer.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"
#include "engine/duck.h"

namespace bobbin {

/// DuckDB lets a join's keys filter a scan even below an operator that picks some of its rows, which then picks others.
/// It stops at an operator whose type it does not know.
inline void pushJoinFiltersSoundly(duckdb::Optimizer& optimizer, Plan& plan) {
  std::vector<std::pair<LogicalOperator*, Op>> disguised;
  forEachOperator(plan, [&](Plan& op) {
    const bool picksRows = op->type == Op::LOGICAL_LIMIT || op->type == Op::LOGICAL_TOP_N ||
                           (op->type == Op::LOGICAL_DISTINCT &&
                            op->Cast<duckdb::LogicalDistinct>().distinct_type == duckdb::DistinctType::DISTINCT_ON);
    if (picksRows) disguised.emplace_back(op.get(), std::exchange(op->type, Op::LOGICAL_INVALID));
  });
  duckdb::JoinFilterPushdownOptimizer(optimizer).VisitOperator(*plan);
  for (const auto& [op, type] : disguised) op->type = type;
}

}  // namespace bobbin
