#include "engine/scan/parquet_scan.h"

#include "engine/compat/page_checksums.h"
#include "engine/errors.h"
#include "engine/lake/field_ids.h"
#include "engine/lenient_reading.h"
#include "engine/scan/s3_read_ahead.h"
#include "parquet_multi_file_info.hpp"

namespace bobbin {

using duckdb::GlobalTableFunctionState;
using duckdb::LocalTableFunctionState;
using duckdb::ParquetOptions;
using duckdb::ParquetOptionsSerialization;
using duckdb::ParquetReader;

namespace {

struct ReaderState : LocalTableFunctionState {
  duckdb::ParquetReaderScanState scan;
  Prefetch columns;
};

/// Reads a range of row groups.
class RowGroupReader : public ParquetReader, public PageChecking {
 public:
  RowGroupReader(ClientContext& context, const Fragment& fragment, const ParquetOptions& options)
      : ParquetReader(context, fragment.path, options),
        next_(fragment.begin),
        end_(std::min(fragment.end, NumRowGroups())) {
    checksPages = !isLenient(context);
    allowForNan(context, *this);
  }

  bool TryInitializeScan(ClientContext& context, GlobalTableFunctionState&, LocalTableFunctionState& local) override {
    if (next_ >= end_) return false;
    if (readAhead) local.Cast<ReaderState>().columns = readAhead->beforeRowGroup(*this, fragmentIndex, next_);
    InitializeScan(context, local.Cast<ReaderState>().scan, {next_++});
    return true;
  }

  void Scan(ClientContext& context, GlobalTableFunctionState&, LocalTableFunctionState& local,
            DataChunk& chunk) override {
    try {
      ParquetReader::Scan(context, local.Cast<ReaderState>().scan, chunk);
    } catch (const std::exception& error) {
      rethrowNaming(file.path, error);
    }
  }

  void FinishFile(ClientContext&, GlobalTableFunctionState&) override {}

  S3ReadAhead* readAhead = nullptr;
  idx_t fragmentIndex = 0;

 private:
  idx_t next_;
  const idx_t end_;
};

struct ParquetInterface : duckdb::ParquetMultiFileInfo {
  explicit ParquetInterface(ParquetOptions options) : options(std::move(options)) {}

  shared_ptr<duckdb::BaseFileReader> CreateReader(ClientContext& context, GlobalTableFunctionState&,
                                                  const duckdb::OpenFileInfo& file, idx_t,
                                                  const duckdb::MultiFileBindData& scan) override {
    try {
      auto reader = make_shared_ptr<RowGroupReader>(context, TaskScan::fragmentOf(scan, file), options);
      reader->readAhead = scan.Cast<TaskScan>().readAhead.get();
      reader->fragmentIndex = TaskScan::indexOf(file);
      return reader;
    } catch (const std::exception& error) {
      rethrowNaming(file.path, error);
    }
  }
  using ParquetMultiFileInfo::CreateReader;

  unique_ptr<LocalTableFunctionState> InitializeLocalState(duckdb::ExecutionContext&,
                                                           GlobalTableFunctionState&) override {
    return make_uniq<ReaderState>();
  }

  duckdb::optional_idx MaxThreads(const duckdb::MultiFileBindData&, const duckdb::MultiFileGlobalState&,
                                  duckdb::FileExpandResult) override {
    return {};
  }

  const ParquetOptions options;
};

}  // namespace

void allowForNan(ClientContext& context, ParquetReader& file) {
  // These write no minimum and maximum where there is a NaN.
  const string& writer = file.GetFileMetadata()->created_by;
  const bool isCareful = writer.starts_with("DuckDB version v1.4.") || writer.starts_with("DuckDB version v1.5.");
  if (!isCareful && !isLenient(context)) file.parquet_options.can_have_nan = true;
}

ParquetOptions parquetOptionsOf(const LogicalGet& get) {
  // The bind data's type is private to DuckDB, but its serialisation ends with the options.
  ParquetOptions options;
  if (ListedFiles::of(get)) return options;
  const string bytes =
      packWith([&](duckdb::Serializer& out) { get.function.serialize(out, get.bind_data.get(), get.function); });
  unpackWith(nullptr, bytes, [&](duckdb::Deserializer& in) {
    in.ReadProperty<vector<string>>(100, "files");
    in.ReadProperty<vector<LogicalType>>(101, "types");
    in.ReadProperty<vector<string>>(102, "names");
    options = in.ReadProperty<ParquetOptionsSerialization>(103, "parquet_options").parquet_options;
    in.ReadProperty<vector<string>>(104, "table_columns");
  });
  const auto nanOption = get.named_parameters.find("can_have_nan");
  options.can_have_nan = nanOption != get.named_parameters.end() && duckdb::BooleanValue::Get(nanOption->second);
  return options;
}

string describeParquet(LogicalGet& get) {
  const ParquetOptions options = parquetOptionsOf(get);
  return pack(ParquetOptionsSerialization(options, {}), options.can_have_nan);
}

void restoreParquet(ClientContext& context, const string& description, TaskScan& scan) {
  ParquetOptionsSerialization pinned;
  ParquetOptions& options = pinned.parquet_options;
  unpack(context, description, pinned, options.can_have_nan);
  scan.interface = make_uniq<ParquetInterface>(options);
  scan.bind_data = scan.interface->InitializeBindData(scan, make_uniq<duckdb::ParquetFileReaderOptions>(options));
  if (options.schema.empty()) return;
  // The `schema` option maps columns by field id. Binding it opens no file.
  vector<LogicalType> types;
  vector<string> names;
  scan.reader_bind = {};
  scan.interface->BindReader(context, types, names, scan);
}

}  // namespace bobbin
