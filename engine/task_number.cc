#include "engine/task_number.h"

#include "duckdb/main/extension/extension_loader.hpp"

namespace bobbin {
namespace {

std::atomic<uint32_t>& runningTask() {
  static std::atomic<uint32_t> task = 0;
  return task;
}

}  // namespace

void registerTaskNumber(duckdb::DatabaseInstance& database) {
  duckdb::ScalarFunction function(
      kTaskNumber, {}, LogicalType::BIGINT,
      [](DataChunk&, duckdb::ExpressionState&, Vector& result) { result.Reference(Value::BIGINT(runningTask())); });
  function.stability = duckdb::FunctionStability::VOLATILE;
  duckdb::ExtensionLoader(database, "bobbin").RegisterFunction(function);
}

void setTaskNumber(uint32_t task) { runningTask() = task; }

}  // namespace bobbin
