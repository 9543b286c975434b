#pragma once

#include "duckdb/common/open_file_info.hpp"
#include "engine/duck.h"

// Which files make up a table, by the conventions of Spark, Hive and Trino.
namespace bobbin {

/// `parquet`, `csv` or `json`, or empty for an ending that names no format.
string formatByName(const string& path);

/// The data files that a name, a pattern or a directory stands for, sorted. `format` is the reader's: `parquet`, `csv`
/// or `json`. Warns of what it leaves out that may be data, and throws if nothing is left.
vector<duckdb::OpenFileInfo> listTable(ClientContext& context, const string& path, const string& format);

/// The format of the files that `path` stands for, or nothing if there are none. Throws if they do not tell.
std::optional<string> formatOfTable(ClientContext& context, const string& path);

}  // namespace bobbin
