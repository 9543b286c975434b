#pragma once

#include "duckdb/planner/expression/bound_aggregate_expression.hpp"
#include "engine/duck.h"

// Aggregates in two phases, and the functions for that which exist only in cut plans.
namespace bobbin {

inline const duckdb::BoundAggregateExpression& callOf(const Expr& call) {
  return call->Cast<duckdb::BoundAggregateExpression>();
}

/// Whether the answer depends on the order in which rows arrive, as with `first`.
bool picksByRowOrder(const Expr& call);

/// The name of the aggregate that the call computes, or of which it gives or merges states.
const string& aggregateNameOf(const duckdb::BoundAggregateExpression& call);

void registerPartialAggregates(duckdb::DatabaseInstance& database);

constexpr const char* kSumOfCounts = "__bobbin_sum_counts";

/// Adds up partial counts. Unlike `sum`, it gives a BIGINT, and 0 for no rows.
Expr sumOfCounts(Expr counts);

/// Whether the aggregate's state can travel as a BLOB: it is plain bytes, or a t-digest.
/// That includes the calls which the two functions below make, so they can be split again.
bool hasPortableState(const duckdb::BoundAggregateExpression& aggregate);
/// Computes the aggregate, but gives its state in place of its value.
Expr exportState(const duckdb::BoundAggregateExpression& aggregate);
/// Whether the call is one that `exportState` made.
bool givesState(const Expr& call);
/// Gives the aggregate's value from states that `exportState` made.
Expr mergeStates(const duckdb::BoundAggregateExpression& aggregate, Expr states);

}  // namespace bobbin
