#pragma once

#include "engine/engine.h"
#include "planner/lake/transaction.h"

namespace bobbin::lake {

/// `iceberg_scan` and `iceberg_snapshots`. `transaction` is null where there is no `lake`.
void registerTableFunctions(Engine& engine, Transaction* transaction);

/// The table of `lake` that a text such as `lake.main.t` names. Throws if there is none.
iceberg::Name tableNamed(ClientContext& context, const string& text);

}  // namespace bobbin::lake
