#pragma once

#include "tables/iceberg/changes.h"

namespace bobbin::iceberg {

/// In the summary of a snapshot whose transaction read a table.
constexpr const char* kReadsKey = "bobbin.reads";

/// Writes the manifests of the change's snapshot, on top of the table's current one, and returns the updates that
/// commit it. `table` has the change's other updates. Each file goes in `written` as soon as it exists. Throws a
/// conflict if a file that is to be removed is gone.
Json writeSnapshot(const TableFiles& files, const Metadata& table, const TableChange& change, bool hasRead,
                   std::vector<std::string>& written);

}  // namespace bobbin::iceberg
