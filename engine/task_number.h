#pragma once

#include "engine/duck.h"

namespace bobbin {

/// A function of no arguments: which of its block's tasks is running. With a window that is partitioned by it, tasks
/// number their rows without an exchange.
constexpr const char* kTaskNumber = "bobbin_task_number";

void registerTaskNumber(duckdb::DatabaseInstance& database);
/// A runner has one task at a time.
void setTaskNumber(uint32_t task);

}  // namespace bobbin
