#include "engine/files/table_reader.h"

#include "duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp"
#include "duckdb/common/type_visitor.hpp"
#include "duckdb/execution/expression_executor.hpp"
#include "duckdb/main/config.hpp"
#include "duckdb/parser/expression/constant_expression.hpp"
#include "duckdb/parser/expression/function_expression.hpp"
#include "duckdb/parser/tableref/table_function_ref.hpp"
#include "duckdb/planner/expression/bound_constant_expression.hpp"
#include "engine/files/compression.h"
#include "engine/files/hive_partitions.h"
#include "engine/files/listing.h"
#include "engine/files/schema_drift.h"
#include "engine/lenient_reading.h"
#include "engine/system_catalog.h"
#include "parquet_multi_file_info.hpp"

namespace bobbin {

using duckdb::MultiFileColumnDefinition;
using duckdb::ReaderInitializeType;
using duckdb::TableFilterSet;

namespace {

/// DuckDB cannot filter on a field of a struct that the file lacks. This decides such filters, and returns the others;
/// or null if no row of the file can pass.
unique_ptr<TableFilterSet> decideFiltersOnMissingStructs(ClientContext& context, const duckdb::BaseFileReader& file,
                                                         const vector<MultiFileColumnDefinition>& columns,
                                                         const vector<duckdb::ColumnIndex>& wanted,
                                                         const TableFilterSet& filters) {
  auto others = make_uniq<TableFilterSet>();
  for (const auto& [index, filter] : filters.filters) {
    const auto* column = wanted[index].IsVirtualColumn() ? nullptr : &columns[wanted[index].GetPrimaryIndex()];
    const auto isIt = [&](const auto& stored) { return duckdb::StringUtil::CIEquals(stored.name, column->name); };
    if (!column || column->type.id() != LogicalTypeId::STRUCT || std::ranges::any_of(file.columns, isIt)) {
      others->filters.emplace(index, filter->Copy());
      continue;
    }
    const Expr test = filter->ToExpression(duckdb::BoundConstantExpression(Value(column->type)));
    const Value passes = duckdb::ExpressionExecutor::EvaluateScalar(context, *test);
    if (passes.IsNull() || !passes.GetValue<bool>()) return nullptr;
  }
  return others;
}

/// Most writers leave NaN, which is greater than every number, out of a column's maximum.
unique_ptr<duckdb::BaseStatistics> statisticsWithoutFloats(ClientContext& context, const duckdb::FunctionData* scan,
                                                           duckdb::column_t column) {
  const auto isFloating = [](const LogicalType& type) { return type.IsFloating(); };
  if (!duckdb::IsVirtualColumn(column) && !isLenient(context) &&
      duckdb::TypeVisitor::Contains(scan->Cast<duckdb::MultiFileBindData>().types[column], isFloating)) {
    return nullptr;
  }
  return duckdb::MultiFileFunction<duckdb::ParquetMultiFileInfo>::MultiFileScanStats(context, scan, column);
}

/// For the names that DuckDB's own replacements leave.
unique_ptr<duckdb::TableRef> readByContent(ClientContext& context, duckdb::ReplacementScanInput& input,
                                           optional_ptr<duckdb::ReplacementScanData>) {
  const string path = duckdb::ReplacementScan::GetFullPath(input);
  // A plain word is a table's name, even where a directory has it too.
  if (path.find_first_of("/*") == string::npos && compressionOf(path) != Compression::Bzip2) return nullptr;
  const std::optional<string> format = formatOfTable(context, path);
  if (!format) return nullptr;
  vector<unique_ptr<duckdb::ParsedExpression>> arguments;
  arguments.push_back(make_uniq<duckdb::ConstantExpression>(Value(path)));
  auto table = make_uniq<duckdb::TableFunctionRef>();
  table->function = make_uniq<duckdb::FunctionExpression>("read_" + *format, std::move(arguments));
  if (!duckdb::FileSystem::HasGlob(path) && !path.ends_with('/'))
    table->alias = duckdb::FileSystem::GetFileSystem(context).ExtractBaseName(path);
  return table;
}

}  // namespace

shared_ptr<duckdb::MultiFileList> TableReader::CreateFileList(ClientContext& context, const vector<string>& paths,
                                                              const duckdb::FileGlobInput& input) {
  context_ = context;
  if (paths.empty() || (isLenient(context) && std::ranges::all_of(paths, duckdb::FileSystem::HasGlob)))
    return MultiFileReader::CreateFileList(context, paths, input);
  vector<duckdb::OpenFileInfo> files;
  for (const string& path : paths)
    std::ranges::move(listTable(context, path, input.extension), std::back_inserter(files));
  return make_shared_ptr<duckdb::SimpleMultiFileList>(std::move(files));
}

bool TableReader::Bind(duckdb::MultiFileOptions& options, duckdb::MultiFileList& files, vector<LogicalType>&,
                       vector<string>&, duckdb::MultiFileReaderBindData&) {
  examinePartitions(*context_, files, options);
  return false;
}

ReaderInitializeType TableReader::InitializeReader(duckdb::MultiFileReaderData& file,
                                                   const duckdb::MultiFileBindData& scan,
                                                   const vector<MultiFileColumnDefinition>& columns,
                                                   const vector<duckdb::ColumnIndex>& wanted,
                                                   optional_ptr<TableFilterSet> filters, ClientContext& context,
                                                   duckdb::MultiFileGlobalState& state) {
  unique_ptr<TableFilterSet> undecided;
  if (filters && scan.file_options.union_by_name) {
    undecided = decideFiltersOnMissingStructs(context, *file.reader, columns, wanted, *filters);
    if (!undecided) return ReaderInitializeType::SKIP_READING_FILE;
    filters = undecided.get();
  }
  const ReaderInitializeType outcome =
      MultiFileReader::InitializeReader(file, scan, columns, wanted, filters, context, state);
  // Columns that the user declared are casts that the user asked for.
  const bool isDeclared = !scan.table_columns.empty() || !scan.reader_bind.schema.empty();
  if (outcome == ReaderInitializeType::SKIP_READING_FILE || isDeclared || isLenient(context)) return outcome;
  guardConversions(file);
  warnOfUnreadColumns(*file.reader, scan, showsRows);
  return outcome;
}

void registerTableReader(duckdb::DatabaseInstance& database) {
  for (const char* name :
       {"parquet_scan", "read_csv", "read_csv_auto", "read_json", "read_json_auto", "read_json_objects",
        "read_json_objects_auto", "read_ndjson", "read_ndjson_auto", "read_ndjson_objects", "read_parquet"}) {
    for (duckdb::TableFunction& function :
         builtIn<duckdb::TableFunctionCatalogEntry>(database, name).functions.functions) {
      function.get_multi_file_reader = [](const duckdb::TableFunction&) -> unique_ptr<duckdb::MultiFileReader> {
        return make_uniq<TableReader>();
      };
      if (function.statistics) function.statistics = statisticsWithoutFloats;
    }
  }
  duckdb::DBConfig::GetConfig(database).replacement_scans.emplace_back(readByContent);
}

}  // namespace bobbin
