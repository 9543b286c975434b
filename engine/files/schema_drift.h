#pragma once

#include "duckdb/common/multi_file/multi_file_states.hpp"
#include "engine/duck.h"

// DuckDB takes a scan's columns from its first file, and fits each other file to them without a word.
namespace bobbin {

/// Once a file's columns are mapped to the scan's: makes each conversion between their types fail on a value that it
/// would change.
void guardConversions(duckdb::MultiFileReaderData& file);

/// Warns of the file's columns that the scan lacks, if `wholeRows`, and of such fields in the columns that it reads.
void warnOfUnreadColumns(duckdb::BaseFileReader& file, const duckdb::MultiFileBindData& scan, bool wholeRows);

}  // namespace bobbin
