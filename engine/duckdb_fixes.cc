// Functions of DuckDB 1.4.3 that give wrong answers or crash, and that this program overrides. libduckdb calls them
// through its symbol table, where the program's definition comes first; BUILD.bazel exports each.
// tests/test_duckdb_fixes.py shows whether a newer DuckDB still needs them.

#include <dlfcn.h>

#include "duckdb/common/hive_partitioning.hpp"
#include "duckdb/common/radix_partitioning.hpp"
#include "duckdb/execution/expression_executor_state.hpp"
#include "duckdb/execution/join_hashtable.hpp"
#include "duckdb/execution/operator/aggregate/physical_streaming_window.hpp"
#include "duckdb/function/scalar/generic_functions.hpp"
#include "duckdb/optimizer/statistics_propagator.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"

namespace duckdb {
namespace {

/// The library's own definition. A method takes `this` first.
template <typename Function>
Function* libraryFunction(const char* symbol) {
  void* address = dlsym(RTLD_NEXT, symbol);
  if (!address) throw InternalException("libduckdb lacks %s", symbol);
  return reinterpret_cast<Function*>(address);
}

}  // namespace

/// The library leaves the indices marked constant after a chunk with a constant key, and then puts all of a later chunk
/// in its first row's partition. A join that spills loses matches, and an aggregate on 2 to 4 threads repeats groups.
void RadixPartitionedTupleData::ComputePartitionIndices(PartitionedTupleDataAppendState& state, DataChunk& input,
                                                        const SelectionVector& append_sel, const idx_t append_count) {
  static auto* const original = libraryFunction<void(RadixPartitionedTupleData*, PartitionedTupleDataAppendState&,
                                                     DataChunk&, const SelectionVector&, idx_t)>(
      "_ZN6duckdb25RadixPartitionedTupleData23ComputePartitionIndicesERNS_31PartitionedTupleDataAppendStateERNS_"
      "9DataChunkERKNS_15SelectionVectorEm");
  state.partition_indices.SetVectorType(VectorType::FLAT_VECTOR);
  original(this, state, input, append_sel, append_count);
}

/// After one match the library marks the key's other rows too, although they may fail the join's inequalities.
void JoinHashTable::ScanStructure::NextRightSemiOrAntiJoin(DataChunk& keys) {
  static auto* const original = libraryFunction<void(ScanStructure*, DataChunk&)>(
      "_ZN6duckdb13JoinHashTable13ScanStructure23NextRightSemiOrAntiJoinERNS_9DataChunkE");
  if (!ht.needs_chain_matcher) return original(this, keys);
  const auto* buildRows = FlatVector::GetData<data_ptr_t>(pointers);
  for (; !PointersExhausted(); AdvancePointers()) {
    const idx_t matches = ResolvePredicates(keys, chain_match_sel_vector, nullptr);
    // The flag that says "found" follows the row.
    for (idx_t match = 0; match < matches; ++match) buildRows[chain_match_sel_vector[match]][ht.tuple_size] = 1;
  }
  finished = true;
}

/// A streaming window forgets earlier rows whenever another pipeline feeds it, as after a union or a join that is outer
/// or spills. Only the functions that remember nothing but the row count may stream.
bool PhysicalStreamingWindow::IsStreamingFunction(ClientContext& context, unique_ptr<Expression>& expr) {
  static auto* const original = libraryFunction<bool(ClientContext&, unique_ptr<Expression>&)>(
      "_ZN6duckdb23PhysicalStreamingWindow19IsStreamingFunctionERNS_13ClientContextERNS_10unique_ptrINS_"
      "10ExpressionESt14default_deleteIS4_ELb1EEE");
  using enum ExpressionType;
  const ExpressionType kind = expr->GetExpressionType();
  return (kind == WINDOW_ROW_NUMBER || kind == WINDOW_RANK || kind == WINDOW_RANK_DENSE ||
          kind == WINDOW_PERCENT_RANK) &&
         original(context, expr);
}

/// The library computes a function once for a whole dictionary. If an entry fails, `TRY` goes on to read the half-made
/// results, and a query fails on a value that it had filtered out. Such a function goes row by row from then on.
bool ExecuteFunctionState::TryExecuteDictionaryExpression(const BoundFunctionExpression& expr, DataChunk& args,
                                                          ExpressionState& state, Vector& result) {
  static auto* const original = libraryFunction<bool(ExecuteFunctionState*, const BoundFunctionExpression&, DataChunk&,
                                                     ExpressionState&, Vector&)>(
      "_ZN6duckdb20ExecuteFunctionState30TryExecuteDictionaryExpressionERKNS_23BoundFunctionExpressionERNS_"
      "9DataChunkERNS_15ExpressionStateERNS_6VectorE");
  try {
    return original(this, expr, args, state, result);
  } catch (const std::exception&) {
    input_col_idx.SetInvalid();
    return false;
  }
}

/// The library holds that `date_trunc` is never NULL, and drops `IS NULL` tests on it.
unique_ptr<BaseStatistics> StatisticsPropagator::PropagateExpression(BoundFunctionExpression& expr,
                                                                     unique_ptr<Expression>& expr_ptr) {
  static auto* const original = libraryFunction<unique_ptr<BaseStatistics>(
      StatisticsPropagator*, BoundFunctionExpression&, unique_ptr<Expression>&)>(
      "_ZN6duckdb20StatisticsPropagator19PropagateExpressionERNS_23BoundFunctionExpressionERNS_10unique_ptrINS_"
      "10ExpressionESt14default_deleteIS4_ELb1EEE");
  // Asked first, because the library may replace the expression.
  const bool truncatesDate = expr.function.name == "date_trunc" || expr.function.name == "datetrunc";
  unique_ptr<BaseStatistics> statistics = original(this, expr, expr_ptr);
  if (statistics && truncatesDate) statistics->Set(StatsInfo::CAN_HAVE_NULL_AND_VALID_VALUES);
  return statistics;
}

/// This function stands for a comparison that statistics have decided. It borrows one argument's NULL mask, and writes
/// another's NULLs into that unless the other is flat.
ScalarFunction ConstantOrNullFun::GetFunction() {
  ScalarFunction scalar = libraryFunction<ScalarFunction()>("_ZN6duckdb17ConstantOrNullFun11GetFunctionEv")();
  scalar.function = [original = scalar.function](DataChunk& arguments, ExpressionState& state, Vector& result) {
    for (Vector& argument : arguments.data) {
      if (argument.GetVectorType() != VectorType::CONSTANT_VECTOR) argument.Flatten(arguments.size());
    }
    original(arguments, state, result);
  };
  return scalar;
}

/// `PARTITION_BY` reads a chunk's first string even when that is NULL, and its bytes are left over from anything.
void HivePartitionedColumnData::ComputePartitionIndices(PartitionedColumnDataAppendState& state, DataChunk& input) {
  static auto* const original =
      libraryFunction<void(HivePartitionedColumnData*, PartitionedColumnDataAppendState&, DataChunk&)>(
          "_ZN6duckdb25HivePartitionedColumnData23ComputePartitionIndicesERNS_32PartitionedColumnDataAppendStateERNS_"
          "9DataChunkE");
  for (const idx_t column : group_by_columns) {
    Vector& keys = input.data[column];
    if (keys.GetType().InternalType() != PhysicalType::VARCHAR || input.size() == 0) continue;
    UnifiedVectorFormat format;
    keys.ToUnifiedFormat(input.size(), format);
    const idx_t first = format.sel->get_index(0);
    if (!format.validity.RowIsValid(first)) UnifiedVectorFormat::GetDataNoConst<string_t>(format)[first] = string_t("");
  }
  original(this, state, input);
}

}  // namespace duckdb
