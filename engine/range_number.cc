#include "engine/range_number.h"

#include "duckdb/common/vector_operations/unary_executor.hpp"
#include "duckdb/main/extension/extension_loader.hpp"

namespace bobbin {
namespace {

void numberRanges(DataChunk& arguments, duckdb::ExpressionState&, Vector& result) {
  using duckdb::string_t;
  const Value list = arguments.GetValue(1, 0);
  std::vector<string_t> bounds;
  for (const Value& bound : duckdb::ListValue::GetChildren(list)) bounds.emplace_back(duckdb::StringValue::Get(bound));
  duckdb::UnaryExecutor::Execute<string_t, int64_t>(arguments.data[0], result, arguments.size(), [&](string_t key) {
    return std::upper_bound(bounds.begin(), bounds.end(), key) - bounds.begin();
  });
}

}  // namespace

void registerRangeNumber(duckdb::DatabaseInstance& database) {
  duckdb::ExtensionLoader(database, "bobbin")
      .RegisterFunction(duckdb::ScalarFunction(kRangeNumber, {LogicalType::BLOB, LogicalType::LIST(LogicalType::BLOB)},
                                               LogicalType::BIGINT, numberRanges));
}

}  // namespace bobbin
