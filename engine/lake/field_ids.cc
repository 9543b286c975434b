#include "engine/lake/field_ids.h"

#include "duckdb/parser/expression/constant_expression.hpp"
#include "engine/scan/formats.h"
#include "parquet_multi_file_info.hpp"

namespace bobbin {
namespace {

using Definition = duckdb::MultiFileColumnDefinition;

vector<Definition> definitionsOf(const vector<FieldColumn>& columns, const FileConstants& constants = {}) {
  vector<Definition> definitions;
  for (const FieldColumn& column : columns) {
    Definition& definition = definitions.emplace_back(column.name, column.type);
    definition.identifier = Value::INTEGER(column.id);
    definition.children = definitionsOf(column.children, constants);
    const size_t constant = std::ranges::find(constants.ids, column.id) - constants.ids.begin();
    definition.default_expression = make_uniq<duckdb::ConstantExpression>(
        constant < constants.ids.size() ? constants.values[constant] : Value(column.type));
  }
  return definitions;
}

/// Gives an id to each column of a file that has none. `unused` counts down through ids that no table has.
void fillInIds(vector<Definition>& stored, const vector<FieldColumn>& wanted, bool byPosition, int32_t& unused) {
  for (size_t index = 0; index < stored.size(); ++index) {
    Definition& column = stored[index];
    const auto match = byPosition ? wanted.begin() + static_cast<ptrdiff_t>(std::min(index, wanted.size()))
                                  : std::ranges::find_if(wanted, [&](const FieldColumn& each) {
                                      return column.identifier.IsNull()
                                                 ? std::ranges::count(each.mappedNames, column.name) > 0
                                                 : column.GetIdentifierFieldId() == each.id;
                                    });
    if (match == wanted.end()) {
      column.identifier = Value::INTEGER(--unused);
      continue;
    }
    column.identifier = Value::INTEGER(match->id);
    const LogicalTypeId type = column.type.id();
    // A map's key and value lie in a group of their own.
    fillInIds(type == LogicalTypeId::MAP ? column.children.at(0).children : column.children, match->children,
              type != LogicalTypeId::STRUCT, unused);
  }
}

struct FieldIdReader : TableReader {
  explicit FieldIdReader(vector<FieldColumn> columns) : columns(std::move(columns)) {}

  bool Bind(duckdb::MultiFileOptions&, duckdb::MultiFileList&, vector<LogicalType>& types, vector<string>& names,
            duckdb::MultiFileReaderBindData&) override {
    Definition::ExtractNamesAndTypes(definitionsOf(columns), names, types);
    return true;
  }

  duckdb::ReaderInitializeType InitializeReader(duckdb::MultiFileReaderData& file,
                                                const duckdb::MultiFileBindData& scan, const vector<Definition>&,
                                                const vector<duckdb::ColumnIndex>& wanted,
                                                optional_ptr<duckdb::TableFilterSet> filters, ClientContext& context,
                                                duckdb::MultiFileGlobalState& state) override {
    const Fragment& fragment = scan.Cast<TaskScan>().fragments[TaskScan::indexOf(file.file_to_be_opened)];
    vector<Definition>& stored = file.reader->columns;
    const auto hasId = [](const Definition& column) { return !column.identifier.IsNull(); };
    const auto isMapped = [](const FieldColumn& column) { return !column.mappedNames.empty(); };
    if (std::ranges::none_of(stored, hasId) && std::ranges::none_of(columns, isMapped))
      throw duckdb::InvalidInputException("the file \"%s\" has no field ids, and its table has no name mapping",
                                          fragment.path);
    int32_t unused = 0;
    fillInIds(stored, columns, false, unused);
    FileConstants constants;
    unpack(context, fragment.dialect, constants);
    return TableReader::InitializeReader(file, scan, definitionsOf(columns, constants), wanted, filters, context,
                                         state);
  }

  unique_ptr<duckdb::MultiFileReader> Copy() const override { return make_uniq<FieldIdReader>(*this); }

  const vector<FieldColumn> columns;
};

}  // namespace

ListedFiles* ListedFiles::of(const LogicalGet& get) {
  return get.function.name == kListedScan
             ? &get.bind_data->Cast<duckdb::MultiFileBindData>().file_list->Cast<ListedFiles>()
             : nullptr;
}

vector<duckdb::OpenFileInfo> ListedFiles::GetAllFiles() {
  vector<duckdb::OpenFileInfo> files;
  while (files.size() < GetTotalFileCount()) files.push_back(GetFile(files.size()));
  return files;
}

void readByFieldIds(duckdb::TableFunction& function, TaskScan& scan, vector<FieldColumn> columns) {
  // DuckDB's reader cannot filter on a field of a struct that the file lacks.
  function.supports_pushdown_type = [](const duckdb::FunctionData& data, idx_t column) {
    return duckdb::IsVirtualColumn(column) || !data.Cast<TaskScan>().types[column].IsNested();
  };
  scan.columns = scan.reader_bind.schema = definitionsOf(columns);
  scan.reader_bind.mapping = duckdb::MultiFileColumnMappingMode::BY_FIELD_ID;
  scan.multi_file_reader = make_uniq<FieldIdReader>(std::move(columns));
}

unique_ptr<duckdb::FunctionData> bindListedScan(ClientContext& context, shared_ptr<ListedFiles> files,
                                                vector<LogicalType>& types, vector<string>& names) {
  auto interface = duckdb::ParquetMultiFileInfo::CreateInterface(context);
  auto options = interface->InitializeOptions(context, nullptr);
  auto reader = make_uniq<FieldIdReader>(files->columns());
  duckdb::MultiFileOptions ofFiles;
  ofFiles.auto_detect_hive_partitioning = false;
  return duckdb::MultiFileFunction<duckdb::ParquetMultiFileInfo>::MultiFileBindInternal(
      context, std::move(reader), std::move(files), types, names, ofFiles, std::move(options), std::move(interface));
}

}  // namespace bobbin
