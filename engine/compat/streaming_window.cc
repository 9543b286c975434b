#include "duckdb/execution/operator/aggregate/physical_streaming_window.hpp"
#include "engine/compat/check/override.h"

namespace duckdb {

const bobbin::OverrideOf<bool(ClientContext&, unique_ptr<Expression>&)> kIsStreamingFunction(
    "_ZN6duckdb23PhysicalStreamingWindow19IsStreamingFunctionERNS_13ClientContextERNS_10unique_ptrINS_"
    "10ExpressionESt14default_deleteIS4_ELb1EEE");

/// A streaming window forgets earlier rows whenever another pipeline feeds it, as after a union or a join that is outer
/// or spills. Only the functions that remember nothing but the row count may stream.
bool PhysicalStreamingWindow::IsStreamingFunction(ClientContext& context, unique_ptr<Expression>& expr) {
  using enum ExpressionType;
  const ExpressionType kind = expr->GetExpressionType();
  return (kind == WINDOW_ROW_NUMBER || kind == WINDOW_RANK || kind == WINDOW_RANK_DENSE ||
          kind == WINDOW_PERCENT_RANK) &&
         kIsStreamingFunction.original()(context, expr);
}

}  // namespace duckdb
