#pragma once

#include "duckdb/planner/expression/bound_window_expression.hpp"
#include "engine/duck.h"

namespace bobbin {

/// Which rows a window function with no PARTITION BY looks at, and so what a task needs beside its own range of them.
struct WindowReach {
  enum class Kind : uint8_t {
    /// An aggregate of all rows.
    Total,
    /// A rank, or an aggregate of the rows so far: the task needs a summary of the earlier ranges.
    Running,
    /// At most so many rows on each side.
    Neighbours,
    /// Anything else, which takes one task.
    Other,
  };

  Kind kind = Kind::Other;
  uint64_t before = 0;
  uint64_t after = 0;
};

WindowReach reachOf(ClientContext& context, const duckdb::BoundWindowExpression& window);

/// A window's aggregate as a plain one, and the other way round, over ROWS from the first to `end`.
Expr plainAggregateOf(const duckdb::BoundWindowExpression& window);
unique_ptr<duckdb::BoundWindowExpression> windowOf(const Expression& aggregate, duckdb::WindowBoundary end);

}  // namespace bobbin
