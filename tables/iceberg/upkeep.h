#pragma once

#include <set>

#include "tables/iceberg/catalog.h"

// Which of a table's files are still needed.
namespace bobbin::iceberg {

/// Older than that, and at the head of no branch or tag.
std::set<int64_t> snapshotsToExpire(const Metadata& table, int64_t beforeMs);

// These give only paths below the table's own location. Files that it has adopted elsewhere are not its to delete.

/// Those that only these snapshots use.
std::vector<std::string> filesOnlyOf(const TableFiles& files, const Metadata& table,
                                     const std::set<int64_t>& snapshots);
/// All that it uses, its metadata too.
std::vector<std::string> allFilesOf(const TableFiles& files, const StoredTable& table);
/// Those that it does not use, and that were written before that time.
std::vector<std::string> orphansOf(const TableFiles& files, const StoredTable& table, int64_t beforeMs);

/// Throws if the table's properties say that its files are shared with another.
void requireOwnFiles(const Metadata& table);

}  // namespace bobbin::iceberg
