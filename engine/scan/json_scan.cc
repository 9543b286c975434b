#include "engine/job_file_system.h"
#include "engine/scan/formats.h"

// DuckDB's JSON headers name this table of its own copy of fmt, which ours hides. Nothing here uses it.
namespace duckdb_fmt::internal {
struct data {  // NOLINT(readability-identifier-naming)
  static const char digits[];
};
}  // namespace duckdb_fmt::internal

#include "json_multi_file_info.hpp"
#include "json_scan.hpp"

namespace bobbin {

using duckdb::JSONFormat;
using duckdb::JSONReaderOptions;
using duckdb::JSONScanData;
using duckdb::MultiFileBindData;

namespace {

constexpr std::array kFormattedTypes = {LogicalTypeId::DATE, LogicalTypeId::TIMESTAMP};

/// What reading needs, once the schema has been detected.
template <typename Fields>
void transfer(Fields fields, JSONScanData& json, vector<string>& dateFormats) {
  JSONReaderOptions& options = json.options;
  duckdb::JSONTransformOptions& transform = json.transform_options;
  fields(options.type, options.format, options.record_type, options.compression, options.ignore_errors,
         options.maximum_object_size, options.auto_detect, json.key_names, transform.strict_cast,
         transform.error_duplicate_key, transform.error_missing_key, transform.error_unknown_key, transform.delay_error,
         dateFormats);
}

struct JsonInterface : duckdb::JSONMultiFileInfo {
  shared_ptr<duckdb::BaseFileReader> CreateReader(ClientContext& context, duckdb::GlobalTableFunctionState&,
                                                  const duckdb::OpenFileInfo& file, idx_t,
                                                  const MultiFileBindData& scan) override {
    const Fragment& fragment = TaskScan::fragmentOf(scan, file);
    JSONReaderOptions options = scan.bind_data->Cast<JSONScanData>().options;
    if (!fragment.isWhole()) options.format = JSONFormat::NEWLINE_DELIMITED;
    auto reader = make_shared_ptr<duckdb::JSONReader>(context, options, JobFileSystem::viewOf(fragment));
    reader->columns = scan.columns;
    return reader;
  }
  using JSONMultiFileInfo::CreateReader;
};

}  // namespace

bool isJsonLines(ClientContext& context, MultiFileBindData& scan, const string& path) {
  const JSONReaderOptions& options = scan.bind_data->Cast<JSONScanData>().options;
  if (isCompressed(path, options.compression)) return false;
  if (options.format != JSONFormat::AUTO_DETECT) return options.format == JSONFormat::NEWLINE_DELIMITED;
  duckdb::JSONReader reader(context, options, path);
  reader.Initialize(duckdb::Allocator::Get(context), 2 * options.maximum_object_size);
  return reader.GetFormat() == JSONFormat::NEWLINE_DELIMITED;
}

string describeJson(LogicalGet& get) {
  auto& json = get.bind_data->Cast<MultiFileBindData>().bind_data->Cast<JSONScanData>();
  vector<string> dateFormats;
  for (const LogicalTypeId type : kFormattedTypes) {
    dateFormats.push_back(
        json.date_format_map->HasFormats(type) ? json.date_format_map->GetFormat(type).format_specifier : "");
  }
  return packWith([&](duckdb::Serializer& out) { transfer(FieldWriter(out), json, dateFormats); });
}

void restoreJson(ClientContext& context, const string& description, TaskScan& scan) {
  auto json = make_uniq<JSONScanData>();
  vector<string> dateFormats;
  unpackWith(context, description, [&](duckdb::Deserializer& in) { transfer(FieldReader(in), *json, dateFormats); });
  duckdb::type_id_map_t<vector<duckdb::StrpTimeFormat>> formats;
  for (idx_t index = 0; index < kFormattedTypes.size(); ++index) {
    if (!dateFormats[index].empty())
      duckdb::DateFormatMap::AddFormat(formats, kFormattedTypes[index], dateFormats[index]);
  }
  json->date_format_map = make_uniq<duckdb::DateFormatMap>(std::move(formats));
  json->transform_options.date_format_map = json->date_format_map.get();
  scan.interface = make_uniq<JsonInterface>();
  scan.bind_data = std::move(json);
}

}  // namespace bobbin
