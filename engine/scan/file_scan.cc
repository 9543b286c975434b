#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp"
#include "engine/files/compression.h"
#include "engine/files/table_reader.h"
#include "engine/lake/field_ids.h"
#include "engine/scan/formats.h"
#include "engine/scan/s3_read_ahead.h"

namespace bobbin {

using duckdb::FileCompressionType;

namespace {

struct ScanDescription {
  FileFormat format = FileFormat::Parquet;
  string function;
  idx_t tableIndex = 0;
  vector<LogicalType> types;
  vector<string> names;
  vector<duckdb::ColumnIndex> columns;
  vector<idx_t> projection;
  duckdb::TableFilterSet filters;
  /// The reader's schema, where the plan's may have been renamed.
  vector<LogicalType> readerTypes;
  vector<string> readerNames;
  vector<string> tableColumns;
  duckdb::MultiFileOptions fileOptions;
  string filenameColumn;
  duckdb::MultiFileReaderBindData readerBind;
  string ofFormat;
  bool showsRows = true;
  /// Of a table's files.
  vector<FieldColumn> fields;

  BOBBIN_FIELDS(ScanDescription, format, function, tableIndex, types, names, columns, projection, filters, readerTypes,
                readerNames, tableColumns, fileOptions, filenameColumn, readerBind, ofFormat, showsRows, fields)
};

void readAndCount(ClientContext& context, duckdb::TableFunctionInput& input, DataChunk& chunk) {
  const auto& scan = input.bind_data->Cast<TaskScan>();
  scan.read(context, input, chunk);
  *scan.rowsRead += chunk.size();
}

shared_ptr<duckdb::MultiFileList> listOfFiles(const vector<Fragment>& fragments) {
  vector<duckdb::OpenFileInfo> files;
  for (const Fragment& fragment : fragments) {
    duckdb::OpenFileInfo file(fragment.path);
    file.extended_info = make_shared_ptr<duckdb::ExtendedOpenFileInfo>();
    file.extended_info->options[TaskScan::kFragmentIndex] = Value::UBIGINT(files.size());
    files.push_back(file);
  }
  return make_shared_ptr<duckdb::SimpleMultiFileList>(std::move(files));
}

}  // namespace

const Fragment& TaskScan::fragmentOf(const duckdb::MultiFileBindData& scan, const duckdb::OpenFileInfo& file) {
  const auto& task = scan.Cast<TaskScan>();
  if (task.readAhead) task.readAhead->beforeFile(indexOf(file));
  return task.fragments[indexOf(file)];
}

bool isCompressed(const string& path, FileCompressionType option) {
  if (option != FileCompressionType::AUTO_DETECT) return option != FileCompressionType::UNCOMPRESSED;
  return compressionOf(path) != Compression::None;
}

std::optional<FileFormat> formatOf(const LogicalGet& get) {
  const string& name = get.function.name;
  if (name == "read_parquet" || name == "parquet_scan" || name == kListedScan) return FileFormat::Parquet;
  if (name.starts_with("read_csv")) return FileFormat::Csv;
  if (name.starts_with("read_json") || name.starts_with("read_ndjson")) return FileFormat::Json;
  return std::nullopt;
}

string describeScan(LogicalGet& get, bool showsRows) {
  auto& scan = get.bind_data->Cast<duckdb::MultiFileBindData>();
  const FileFormat format = formatOf(get).value();
  const auto describe = format == FileFormat::Parquet ? describeParquet
                        : format == FileFormat::Csv   ? describeCsv
                                                      : describeJson;
  const ListedFiles* listed = ListedFiles::of(get);
  return pack(ScanDescription{format, listed ? "read_parquet" : get.function.name, get.table_index, get.returned_types,
                              get.names, get.GetColumnIds(), get.projection_ids, std::move(*get.table_filters.Copy()),
                              scan.types, scan.names, scan.table_columns, scan.file_options,
                              scan.file_options.filename_column, scan.reader_bind, describe(get), showsRows,
                              listed ? listed->columns() : vector<FieldColumn>()});
}

unique_ptr<LogicalGet> restoreScan(ClientContext& context, JobFileSystem& files, const string& description,
                                   const vector<Fragment>& fragments, std::atomic<uint64_t>& rowsRead) {
  ScanDescription pinned;
  unpack(context, description, pinned);
  duckdb::TableFunction function =
      duckdb::Catalog::GetSystemCatalog(context)
          .GetEntry<duckdb::TableFunctionCatalogEntry>(context, DEFAULT_SCHEMA, pinned.function)
          .functions.GetFunctionByOffset(0);
  auto scan = make_uniq<TaskScan>();
  scan->fragments = fragments;
  if (isS3Path(fragments.front().path))
    scan->readAhead = std::make_shared<S3ReadAhead>(context, files, fragments, pinned.format == FileFormat::Parquet);
  scan->rowsRead = &rowsRead;
  scan->read = std::exchange(function.function, readAndCount);
  scan->file_list = listOfFiles(fragments);
  scan->multi_file_reader = duckdb::MultiFileReader::Create(function);
  scan->multi_file_reader->Cast<TableReader>().showsRows = pinned.showsRows;
  scan->file_options = pinned.fileOptions;
  scan->file_options.filename_column = pinned.filenameColumn;
  scan->reader_bind = pinned.readerBind;
  scan->types = pinned.readerTypes;
  scan->names = pinned.readerNames;
  scan->table_columns = pinned.tableColumns;
  scan->columns = duckdb::MultiFileColumnDefinition::ColumnsFromNamesAndTypes(scan->names, scan->types);
  const auto restore = pinned.format == FileFormat::Parquet ? restoreParquet
                       : pinned.format == FileFormat::Csv   ? restoreCsv
                                                            : restoreJson;
  restore(context, pinned.ofFormat, *scan);
  if (!pinned.fields.empty()) readByFieldIds(function, *scan, std::move(pinned.fields));
  // Both would look at a first file that this scan has not opened.
  function.cardinality = nullptr;
  function.statistics = nullptr;

  duckdb::virtual_column_map_t virtualColumns = function.get_virtual_columns(context, scan.get());
  auto get = make_uniq<LogicalGet>(pinned.tableIndex, function, std::move(scan), pinned.types, pinned.names,
                                   std::move(virtualColumns));
  get->SetColumnIds(std::move(pinned.columns));
  get->projection_ids = pinned.projection;
  get->table_filters = std::move(pinned.filters);
  return get;
}

}  // namespace bobbin
