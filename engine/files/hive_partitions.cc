#include "engine/files/hive_partitions.h"

#include <fmt/format.h>

#include <ranges>

#include "duckdb/common/hive_partitioning.hpp"
#include "engine/files/root_file_system.h"
#include "engine/lenient_reading.h"
#include "engine/warnings.h"

namespace bobbin {
namespace {

void reportMixedLayouts(ClientContext& context, const fs::path& one, const fs::path& other) {
  const string note = fmt::format(
      "the folders \"{}\" and \"{}\" name different partition columns, so no column is taken from folder names. Read "
      "each layout apart and join them with UNION ALL BY NAME, or set hive_partitioning=false",
      one.parent_path().string(), other.parent_path().string());
  RootFileSystem::filesOf(context).addHint(note);
  if (!isLenient(context)) warnUser("MIXED_PARTITIONS", note);
}

LogicalType typeOfFolders(ClientContext& context, const std::set<string>& values) {
  vector<duckdb::OpenFileInfo> folders;
  for (const string& value : values) {
    if (!spellsNull(value)) folders.emplace_back("k=" + value + "/");
  }
  duckdb::SimpleMultiFileList list(std::move(folders));
  duckdb::MultiFileOptions detected;
  detected.AutoDetectHiveTypesInternal(list, context);
  return detected.GetHiveLogicalType("k");
}

}  // namespace

void addNullPartitionSetting(duckdb::DBConfig& config) {
  const auto check = [](ClientContext&, duckdb::SetScope, Value& name) {
    if (name.IsNull() || !spellsNull(name.ToString()))
      throw duckdb::InvalidInputException(
          fmt::format("{} must be '{}' or '{}'", kNullPartitionName, kHiveNull, kDuckDbNull));
  };
  config.AddExtensionOption(kNullPartitionName, "What PARTITION_BY calls the folder for NULL", LogicalType::VARCHAR,
                            Value(string(kHiveNull)), check);
}

string nullPartitionName(ClientContext& context) {
  Value name;
  context.TryGetCurrentSetting(kNullPartitionName, name);
  return name.ToString();
}

void examinePartitions(ClientContext& context, duckdb::MultiFileList& files, duckdb::MultiFileOptions& options) {
  if (!options.hive_partitioning && !options.auto_detect_hive_partitioning) return;
  const string first = files.GetFirstFile().path;
  const std::map<string, string> layout = duckdb::HivePartitioning::Parse(first);
  std::map<string, std::set<string>> valuesByColumn;
  for (const duckdb::OpenFileInfo& file : files.Files()) {
    const std::map<string, string> folders = duckdb::HivePartitioning::Parse(file.path);
    if (!std::ranges::equal(folders | std::views::keys, layout | std::views::keys)) {
      if (!options.hive_partitioning) reportMixedLayouts(context, first, file.path);
      return;
    }
    for (const auto& [column, value] : folders) valuesByColumn[column].insert(value);
  }
  if (!options.hive_types_autocast) return;
  for (const auto& [column, values] : valuesByColumn) {
    if (std::ranges::any_of(values, spellsNull))
      options.hive_types_schema.emplace(column, typeOfFolders(context, values));
  }
}

}  // namespace bobbin
