#include "duckdb/execution/expression_executor_state.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "engine/compat/check/override.h"

namespace duckdb {

const bobbin::OverrideOf<bool(ExecuteFunctionState*, const BoundFunctionExpression&, DataChunk&, ExpressionState&,
                              Vector&)>
    kTryDictionaryExpression(
        "_ZN6duckdb20ExecuteFunctionState30TryExecuteDictionaryExpressionERKNS_23BoundFunctionExpressionERNS_"
        "9DataChunkERNS_15ExpressionStateERNS_6VectorE");

/// The library computes a function once for a whole dictionary. If an entry fails, `TRY` goes on to read the half-made
/// results, and a query fails on a value that it had filtered out. Such a function goes row by row from then on.
bool ExecuteFunctionState::TryExecuteDictionaryExpression(const BoundFunctionExpression& expr, DataChunk& args,
                                                          ExpressionState& state, Vector& result) {
  try {
    return kTryDictionaryExpression.original()(this, expr, args, state, result);
  } catch (const std::exception&) {
    // If a row that the query does use is at fault, the error comes again.
    input_col_idx.SetInvalid();
    return false;
  }
}

}  // namespace duckdb
