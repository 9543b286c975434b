#include "engine/scan/untidy_files.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "common/log.h"
#include "common/text.h"
#include "duckdb/common/multi_file/multi_file_states.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "engine/files/compression.h"
#include "engine/files/listing.h"
#include "engine/files/root_file_system.h"
#include "engine/job_file_system.h"
#include "engine/lenient_reading.h"
#include "engine/scan/csv_diagnosis.h"
#include "engine/warnings.h"

namespace bobbin {
namespace {

std::vector<Untidiness> diagnoseJsonLines(std::string_view start) {
  if (trim(start).empty()) return {{"the file is empty, so its columns are unknown: use columns={...} in read_json"}};
  if (start.substr(0, 4).find('\0') != std::string_view::npos) return {{"the text is in UTF-16: save it as UTF-8"}};
  if (start.starts_with(kByteOrderMark)) return {{"a byte order mark begins the file: save it as UTF-8 without one"}};
  std::vector<Untidiness> findings;
  std::map<string, std::vector<SampledCell>> columns;
  std::map<string, SampledCell> quotedNumbers;
  size_t number = 0;
  for (const std::string_view line : split(start, '\n')) {
    ++number;
    if (line.starts_with("```") || line.starts_with('#') || line.starts_with("//"))
      return {{fmt::format("line {} is a comment or a Markdown fence, which JSON does not have: remove it", number)}};
    const auto record = nlohmann::json::parse(line, nullptr, false);
    if (!record.is_object()) continue;
    for (const auto& [key, value] : record.items()) {
      if (!value.is_string() && !value.is_number()) continue;
      const SampledCell& cell =
          columns[key].emplace_back(value.is_string() ? value.get<string>() : value.dump(), number);
      if (value.is_string() && nlohmann::json::parse(cell.text, nullptr, false).is_number())
        quotedNumbers.try_emplace(key, cell);
    }
  }
  for (const auto& [name, cells] : columns) {
    if (auto finding = diagnoseColumn(name, cells, false)) {
      findings.push_back(std::move(*finding));
    } else if (const auto quoted = quotedNumbers.find(name); quoted != quotedNumbers.end()) {
      findings.push_back(
          {fmt::format("column {} has numbers in quotes (\"{}\" on line {}), so it is read as text: cast it", name,
                       quoted->second.text, quoted->second.line)});
    }
  }
  return findings;
}

std::vector<Untidiness> diagnoseFile(JobFileSystem& files, const string& path, bool isCsv, uint64_t bytes) {
  try {
    const std::unique_ptr<ObjectReader> file = files.openObject(path);
    string start(std::min(file->info().size, bytes), '\0');
    file->readAt(start, 0);
    bool isWhole = start.size() == file->info().size;
    if (compressionOf(path) != Compression::None) {
      string plain(bytes, '\0');
      std::span<const char> input(start);
      std::span<char> output(plain);
      isWhole = Decoder::make(compressionOf(path))->decode(input, output) && input.empty() && isWhole;
      start = plain.substr(0, plain.size() - output.size());
      if (start.empty() && !isWhole) return {};
    }
    return isCsv ? diagnoseCsv(start, isWhole) : diagnoseJsonLines(start);
  } catch (const std::exception& error) {
    log::warn("cannot examine a file for hints", {{"path", path}, {"error", error.what()}});
    return {};
  }
}

}  // namespace

string hintsOnUntidyFiles(JobFileSystem& files) {
  constexpr size_t kMostFiles = 10;
  string hints;
  size_t examined = 0;
  for (const string& path : files.pinnedPaths()) {
    const string format = formatExtensionOf(path) == ".txt" ? "csv" : formatByName(path);
    if ((format != "csv" && format != "json") || ++examined > kMostFiles) continue;
    // About as much as the sniffer sees, of the file that decides the types.
    for (const Untidiness& finding : diagnoseFile(files, path, format == "csv", examined == 1 ? 2 * kMiB : 256 * kKiB))
      hints += fmt::format("\nIn \"{}\", {}.", path, finding.text);
  }
  if (!hints.empty()) hints = "\n\nThe cause may be an untidy file." + hints;
  for (const string& hint : files.hints()) hints += "\n\nThe cause may be that " + hint + ".";
  return hints;
}

void warnOfUntidyFile(ClientContext& context, LogicalGet& scan) {
  const auto& bound = scan.bind_data->Cast<duckdb::MultiFileBindData>();
  const auto isDeclared = [&](const char* option) { return scan.named_parameters.contains(option); };
  if (isLenient(context) || !bound.table_columns.empty() || bound.file_list->IsEmpty() ||
      std::ranges::any_of(std::array{"all_varchar", "columns", "types", "dtypes", "column_types"}, isDeclared))
    return;
  // The diagnosis splits at one character, so it would see other fields than this reader does.
  for (const char* option : {"delim", "sep"}) {
    if (isDeclared(option) && scan.named_parameters.at(option).ToString().ends_with(' ')) return;
  }
  std::set<string> texts;
  for (const duckdb::ColumnIndex& column : scan.GetColumnIds()) {
    if (!column.IsVirtualColumn() && bound.types[column.GetPrimaryIndex()].id() == LogicalTypeId::VARCHAR)
      texts.insert(bound.names[column.GetPrimaryIndex()]);
  }
  const bool isCsv = scan.function.name.starts_with("read_csv");
  if (texts.empty() && !isCsv) return;
  const string path = bound.file_list->GetFirstFile().path;
  for (const Untidiness& finding : diagnoseFile(RootFileSystem::filesOf(context), path, isCsv, 16 * kKiB)) {
    if (finding.changesRows || texts.contains(finding.column))
      warnUser(finding.changesRows ? "UNTIDY_FILE" : "READ_AS_TEXT", fmt::format("in \"{}\", {}", path, finding.text));
  }
}

}  // namespace bobbin
