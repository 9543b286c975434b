#pragma once

#include "planner/cut/cutter.h"

// A finished build side tells the scans below its join's probe side which keys can match, so that they drop other rows
// before these are decoded, joined or shuffled.
namespace bobbin {

/// A join's equalities, side by side.
struct JoinKeys {
  Exprs left;
  Exprs right;
};

duckdb::JoinType joinTypeOf(const LogicalOperator& join);

/// Finds the scans that the join could filter, and makes them wait for its build side.
std::vector<Cutter::FilterTarget> holdScans(LogicalOperator& join, const JoinKeys& keys);

/// Lets the scans go on. With a measured `build`, those that stand to gain get its keys.
void releaseScans(Cutter& cutter, std::vector<Cutter::FilterTarget>& held, const JoinKeys& keys, const Input* build);

}  // namespace bobbin
