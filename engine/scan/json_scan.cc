#include <fmt/format.h>

#include "engine/job_file_system.h"
#include "engine/lenient_reading.h"
#include "engine/scan/formats.h"
#include "engine/scan/json_checks.h"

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

/// Checks the values of each chunk against their types.
class CheckedJsonReader : public duckdb::JSONReader {
 public:
  using JSONReader::JSONReader;

  void Scan(ClientContext& context, duckdb::GlobalTableFunctionState& global, duckdb::LocalTableFunctionState& local,
            DataChunk& chunk) override {
    JSONReader::Scan(context, global, local, chunk);
    std::call_once(isPrepared_,
                   [&] { prepare(context, global.Cast<duckdb::JSONGlobalTableFunctionState>().state, chunk); });
    if (!check_ || !check_->isNeeded()) return;
    duckdb::JSONScanLocalState& state = local.Cast<duckdb::JSONLocalTableFunctionState>().state;
    idx_t row = 0;
    bool hasWarned = false;
    const std::function report = [&](const JsonCheck::Finding& finding) {
      if (finding.type == LogicalTypeId::DECIMAL || finding.type == LogicalTypeId::BLOB) {
        const char* cause = finding.type == LogicalTypeId::BLOB
                                ? "its escapes would stay. Declare it VARCHAR, and cast that"
                                : "a JSON number passes through a double. Declare it DOUBLE, or quote it in the file";
        state.AddTransformError(row, fmt::format(R"(The type of column "{}" would change the value {}: {})",
                                                 finding.column, finding.text, cause));
      }
      const string mend =
          fmt::format("declaring it {} in columns={{...}}", typeThatHolds(finding.text, finding.type, finding.loss));
      if (finding.loss == Loss::Value) {
        state.AddTransformError(
            row,
            fmt::format(
                R"(The guessed type {} of column "{}" would change the value {}; {} keeps it, and sample_size=-1 guesses from every row)",
                LogicalType(finding.type).ToString(), finding.column, finding.text, mend));
      } else if (!std::exchange(hasWarned, true)) {
        warnOfLoss(file.path, finding.column, finding.loss, mend);
      }
    };
    for (; row < chunk.size(); ++row) {
      if (auto* value = state.GetScanState().values[row]) check_->run(value, report);
    }
  }

 private:
  void prepare(ClientContext& context, const duckdb::JSONScanGlobalState& scan, const DataChunk& chunk) {
    const JSONScanData& json = scan.json_data;
    if (json.options.type != duckdb::JSONScanType::READ_JSON || scan.names.empty() || isLenient(context)) return;
    using enum LogicalTypeId;
    // Any other type that the user declares is a cast that the user asks for.
    std::set<LogicalTypeId> checked = {DECIMAL, BLOB};
    if (json.options.auto_detect) checked.insert({BOOLEAN, BIGINT, UBIGINT, HUGEINT, DOUBLE, TIME});
    for (const LogicalTypeId type : kFormattedTypes) {
      if (json.options.auto_detect && !json.date_format_map->HasFormats(type)) checked.insert(type);
    }
    duckdb::child_list_t<LogicalType> fields;
    for (const string& name : scan.names) fields.emplace_back(name, chunk.data[fields.size()].GetType());
    if (json.options.record_type == duckdb::JSONRecordType::RECORDS) {
      check_.emplace("", LogicalType::STRUCT(fields), checked);
    } else {
      check_.emplace(fields[0].first, fields[0].second, checked);
    }
  }

  std::once_flag isPrepared_;
  std::optional<JsonCheck> check_;
};

struct JsonInterface : duckdb::JSONMultiFileInfo {
  shared_ptr<duckdb::BaseFileReader> CreateReader(ClientContext& context, duckdb::GlobalTableFunctionState&,
                                                  const duckdb::OpenFileInfo& file, idx_t,
                                                  const MultiFileBindData& scan) override {
    const Fragment& fragment = TaskScan::fragmentOf(scan, file);
    JSONReaderOptions options = scan.bind_data->Cast<JSONScanData>().options;
    if (!fragment.isWhole()) options.format = JSONFormat::NEWLINE_DELIMITED;
    auto reader = make_shared_ptr<CheckedJsonReader>(context, options, JobFileSystem::viewOf(fragment));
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
