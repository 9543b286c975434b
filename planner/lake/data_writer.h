#pragma once

#include "planner/lake/session.h"
#include "planner/plan_runner.h"

namespace bobbin::lake {

/// Has the cluster write the rows as new files of the table, and adds those to the transaction. They have the table's
/// columns, which they are cast to. Returns how many there were. A statement may do this once.
uint64_t writeRows(PlanRunner& runner, const iceberg::Name& table, Bound rows);

/// Takes files out of the table, be they committed or the transaction's own.
void removeFiles(iceberg::TableChange& table, const std::vector<iceberg::DataFile>& files);

}  // namespace bobbin::lake
