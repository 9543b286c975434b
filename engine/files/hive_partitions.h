#pragma once

#include "duckdb/common/multi_file/multi_file_list.hpp"
#include "duckdb/common/multi_file/multi_file_options.hpp"
#include "duckdb/main/config.hpp"
#include "engine/duck.h"

// A folder's value means NULL only as it is spelled, before unescaping. So a text that reads the same is written with
// its first character escaped, which every engine undoes.
namespace bobbin {

constexpr std::string_view kHiveNull = "__HIVE_DEFAULT_PARTITION__";
constexpr std::string_view kDuckDbNull = "NULL";

/// The setting that chooses between the two for new folders.
constexpr const char* kNullPartitionName = "null_partition_name";
void addNullPartitionSetting(duckdb::DBConfig& config);
string nullPartitionName(ClientContext& context);

inline bool spellsNull(std::string_view value) { return value == kHiveNull || value == kDuckDbNull; }

/// Gives a type to each partition column that has NULL folders, from its other values. Warns where the files' folders
/// name different columns, since DuckDB then reads none.
void examinePartitions(ClientContext& context, duckdb::MultiFileList& files, duckdb::MultiFileOptions& options);

}  // namespace bobbin
