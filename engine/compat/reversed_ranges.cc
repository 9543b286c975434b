#include "engine/compat/reversed_ranges.h"

#include "duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp"
#include "engine/duck.h"
#include "engine/system_catalog.h"

namespace bobbin {
namespace {

/// A range from NULL is empty too, and leaves no trace.
void nullifyReversedRanges(DataChunk& input) {
  using duckdb::FlatVector;
  input.Flatten();
  const auto* starts = FlatVector::GetData<duckdb::timestamp_t>(input.data[0]);
  const auto* ends = FlatVector::GetData<duckdb::timestamp_t>(input.data[1]);
  const auto* steps = FlatVector::GetData<duckdb::interval_t>(input.data[2]);
  duckdb::ValidityMask isValid;
  isValid.Copy(FlatVector::Validity(input.data[0]), input.size());
  for (idx_t row = 0; row < input.size(); ++row) {
    const auto [least, most] = std::minmax<int64_t>({steps[row].months, steps[row].days, steps[row].micros});
    const bool rises = least >= 0 && most > 0;
    const bool falls = most <= 0 && least < 0;
    if ((rises && starts[row] > ends[row]) || (falls && starts[row] < ends[row])) isValid.SetInvalid(row);
  }
  FlatVector::SetValidity(input.data[0], isValid);
}

/// DuckDB takes a plain function, so each overload needs one of its own.
template <LogicalTypeId Type, bool IsInclusive>
void correctRange(duckdb::DatabaseInstance& database) {
  static duckdb::table_in_out_function_t original = nullptr;
  auto& entry = builtIn<duckdb::TableFunctionCatalogEntry>(database, IsInclusive ? "generate_series" : "range");
  for (duckdb::TableFunction& function : entry.functions.functions) {
    if (function.arguments[0].id() != Type) continue;
    original = function.in_out_function;
    function.in_out_function = [](duckdb::ExecutionContext& context, duckdb::TableFunctionInput& state,
                                  DataChunk& input, DataChunk& output) {
      nullifyReversedRanges(input);
      return original(context, state, input, output);
    };
  }
}

}  // namespace

void correctReversedRanges(duckdb::DatabaseInstance& database) {
  correctRange<LogicalTypeId::TIMESTAMP, false>(database);
  correctRange<LogicalTypeId::TIMESTAMP, true>(database);
  correctRange<LogicalTypeId::TIMESTAMP_TZ, false>(database);
  correctRange<LogicalTypeId::TIMESTAMP_TZ, true>(database);
}

}  // namespace bobbin
