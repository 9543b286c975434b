#pragma once

#include "tables/iceberg/changes.h"

namespace bobbin::iceberg {

/// Throws a conflict unless the change would have come out the same, had it begun with the table as it is `now`.
void requireNoConflict(const TableFiles& files, const TableChange& change, const Metadata& now);

}  // namespace bobbin::iceberg
