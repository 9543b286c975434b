#include <fmt/format.h>

#include "common/error.h"
#include "duckdb/execution/operator/csv_scanner/csv_file_scanner.hpp"
#include "duckdb/execution/operator/csv_scanner/csv_multi_file_info.hpp"
#include "duckdb/execution/operator/csv_scanner/global_csv_state.hpp"
#include "duckdb/function/table/read_csv.hpp"
#include "duckdb/parallel/task_scheduler.hpp"
#include "engine/job_file_system.h"
#include "engine/lenient_reading.h"
#include "engine/scan/csv_reader.h"
#include "engine/scan/formats.h"
#include "engine/warnings.h"

namespace bobbin {

using duckdb::CSVReaderOptions;
using duckdb::MultiFileBindData;
using duckdb::NewLineIdentifier;
using duckdb::ReadCSVData;

namespace {

/// Reader options with the columns that they give.
struct PinnedCsv {
  CSVReaderOptions options;
  vector<string> names;
  vector<LogicalType> types;

  string packed() const {
    return pack(duckdb::SerializedCSVReaderOptions(options, {}), static_cast<uint8_t>(options.thousands_separator),
                options.auto_type_candidates, options.user_defined_parameters, names, types);
  }

  static PinnedCsv from(ClientContext& context, const string& bytes) {
    duckdb::SerializedCSVReaderOptions stored;
    CSVReaderOptions& options = stored.options;
    uint8_t thousands = 0;
    PinnedCsv pinned;
    unpack(context, bytes, stored, thousands, options.auto_type_candidates, options.user_defined_parameters,
           pinned.names, pinned.types);
    options.thousands_separator = static_cast<char>(thousands);
    pinned.options = options;
    return pinned;
  }
};

/// The sniffer drops the lines above the first one that is as wide as most, and those that begin as comments do.
void warnOfGuessedSkips(const CSVReaderOptions& options, const string& path) {
  const duckdb::CSVOption<idx_t>& skip = options.dialect_options.skip_rows;
  if (!skip.IsSetByUser() && skip.GetValue() > 0) {
    warnUser("SKIPPED_LINES",
             fmt::format("the first {0} line(s) of \"{1}\" are taken for a title and not read: confirm "
                         "that with skip={0}, or read them with skip=0, null_padding=true",
                         skip.GetValue(), path));
  }
  const duckdb::CSVOption<char>& comment = options.dialect_options.state_machine_options.comment;
  if (!comment.IsSetByUser() && comment.GetValue() != '\0') {
    warnUser("SKIPPED_LINES",
             fmt::format("what follows '{0}' on a line of \"{1}\" is taken for a comment and not read: "
                         "confirm that with comment='{0}', or read it with comment=''",
                         comment.GetValue(), path));
  }
}

struct CsvInterface : duckdb::CSVMultiFileInfo {
  shared_ptr<duckdb::BaseFileReader> CreateReader(ClientContext& context, duckdb::GlobalTableFunctionState& global,
                                                  const duckdb::OpenFileInfo& file, idx_t,
                                                  const MultiFileBindData& scan) override {
    const Fragment& fragment = TaskScan::fragmentOf(scan, file);
    auto& csv = scan.bind_data->Cast<ReadCSVData>();
    PinnedCsv pinned = fragment.dialect.empty() ? PinnedCsv{csv.options, scan.names, scan.types}
                                                : PinnedCsv::from(context, fragment.dialect);
    CSVReaderOptions& options = pinned.options;
    options.auto_detect = options.auto_detect && fragment.dialect.empty();
    options.parallel = csv.options.parallel;
    options.file_path = fragment.path;
    if (fragment.begin > 0) {
      options.dialect_options.header = {false, true};
      options.dialect_options.skip_rows = {0, true};
      options.dialect_options.rows_until_header = 0;
    }
    auto reader = make_shared_ptr<CsvReader>(
        context, JobFileSystem::viewOf(fragment), options, scan.file_options, pinned.names, pinned.types,
        csv.csv_schema, global.Cast<duckdb::CSVGlobalState>().SingleThreadedRead(), nullptr, false);
    if (fragment.begin == 0 && !isLenient(context)) warnOfGuessedSkips(reader->options, fragment.path);
    return reader;
  }
  using CSVMultiFileInfo::CreateReader;

  unique_ptr<duckdb::LocalTableFunctionState> InitializeLocalState(duckdb::ExecutionContext&,
                                                                   duckdb::GlobalTableFunctionState&) override {
    return make_uniq<CsvReader::State>();
  }

  void FinishReading(ClientContext&, duckdb::GlobalTableFunctionState& global,
                     duckdb::LocalTableFunctionState& local) override {
    global.Cast<duckdb::CSVGlobalState>().FinishScan(std::move(local.Cast<CsvReader::State>().scanner));
  }
};

CsvDialect dialectOf(const PinnedCsv& pinned, const string& path) {
  const CSVReaderOptions& options = pinned.options;
  const duckdb::DialectOptions& dialect = options.dialect_options;
  const duckdb::CSVStateMachineOptions& syntax = dialect.state_machine_options;
  const char quote = syntax.quote.GetValue();
  const char escape = syntax.escape.GetValue();
  const NewLineIdentifier newLine = syntax.new_line.GetValue();
  const bool splittable = !isCompressed(path, options.compression) &&
                          duckdb::StringUtil::CIEquals(options.encoding, "utf-8") &&
                          syntax.delimiter.GetValue().size() == 1 && (escape == '\0' || escape == quote) &&
                          syntax.comment.GetValue() == '\0' &&
                          (newLine == NewLineIdentifier::SINGLE_N || newLine == NewLineIdentifier::CARRY_ON);
  return {pinned.packed(), splittable, syntax.delimiter.GetValue()[0], quote,
          dialect.skip_rows.GetValue() + dialect.rows_until_header + 1};
}

}  // namespace

std::optional<CsvDialect> csvDialectOf(ClientContext& context, MultiFileBindData& scan, idx_t fileIndex,
                                       const string& path, bool sniff) {
  auto& csv = scan.bind_data->Cast<ReadCSVData>();
  if (fileIndex < scan.union_readers.size()) {
    const auto& sniffed = scan.union_readers[fileIndex]->Cast<duckdb::CSVUnionData>();
    return dialectOf({sniffed.options, sniffed.names, sniffed.types}, path);
  }
  CSVReaderOptions options = csv.options;
  // DuckDB reads a lone file with the options found at binding, and sniffs each file of several again.
  const bool isDecided =
      !options.auto_detect || (!options.multi_file_reader && scan.file_list->GetTotalFileCount() == 1);
  if (!sniff) {
    if (!isDecided || !options.auto_detect) return std::nullopt;
    return dialectOf({options, scan.names, scan.types}, path);
  }
  options.auto_detect = !isDecided;
  duckdb::CSVFileScan reader(context, path, options, scan.file_options, scan.names, scan.types, csv.csv_schema, false,
                             nullptr, false);
  return dialectOf({reader.options, reader.GetNames(), reader.GetTypes()}, path);
}

string describeCsv(LogicalGet& get) {
  const auto& csv = get.bind_data->Cast<MultiFileBindData>().bind_data->Cast<ReadCSVData>();
  if (csv.options.store_rejects.GetValue()) {
    throw Error(ErrorKind::User,
                "Bobbin does not support store_rejects here. Use it with read_csv in a SELECT, a CREATE TABLE ... AS, "
                "an INSERT or a COPY ... TO.");
  }
  return pack(PinnedCsv{csv.options, csv.csv_schema.GetNames(), csv.csv_schema.GetTypes()}.packed(),
              csv.csv_schema.GetPath());
}

void restoreCsv(ClientContext& context, const string& description, TaskScan& scan) {
  string packed;
  string schemaPath;
  unpack(context, description, packed, schemaPath);
  const PinnedCsv pinned = PinnedCsv::from(context, packed);
  auto csv = make_uniq<ReadCSVData>();
  csv->options = pinned.options;
  // Reading in pieces has to guess where records begin, which one thread has no need to.
  csv->options.parallel = csv->options.parallel && duckdb::TaskScheduler::GetScheduler(context).NumberOfThreads() > 1;
  if (!pinned.names.empty()) csv->csv_schema.Initialize(pinned.names, pinned.types, schemaPath);
  scan.interface = make_uniq<CsvInterface>();
  scan.bind_data = std::move(csv);
}

}  // namespace bobbin
