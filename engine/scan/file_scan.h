#pragma once

#include "duckdb/planner/operator/logical_get.hpp"
#include "engine/block_plan.h"

// DuckDB's own serialisation of a scan binds it again against its first file, so a task that reads other files would
// get another schema. Here the planner's decisions are pinned, and a runner rebuilds the scan without opening a file.
namespace bobbin {

class JobFileSystem;

enum class FileFormat : uint8_t { Parquet, Csv, Json };

/// Nothing for a table function that does not read one of these formats.
std::optional<FileFormat> formatOf(const LogicalGet& get);

/// `showsRows` is false where nobody could miss a column, as below an aggregate.
string describeScan(LogicalGet& get, bool showsRows);
/// A scan of just these fragments, which adds the rows that it delivers to `rowsRead`.
unique_ptr<LogicalGet> restoreScan(ClientContext& context, JobFileSystem& files, const string& description,
                                   const vector<Fragment>& fragments, std::atomic<uint64_t>& rowsRead);

}  // namespace bobbin
