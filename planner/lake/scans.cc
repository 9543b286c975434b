#include "planner/lake/scans.h"

#include "common/text.h"
#include "duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp"
#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "engine/system_catalog.h"
#include "planner/sql_text.h"

namespace bobbin::lake {

using iceberg::DataFile;
using iceberg::Field;

struct Scans::Lent : duckdb::TableFunctionInfo {
  std::vector<shared_ptr<const FileSource>> sources;
};

namespace {

auto alwaysThese(const TableRows& rows, std::vector<DataFile> files) {
  for (const DataFile& file : files) {
    if (rows.files->beforeRead) rows.files->beforeRead(iceberg::pathOf(file.location));
  }
  return [files = std::move(files)](const iceberg::Predicate&) { return files; };
}

/// The place of a field among the columns, to which it is added if the table no longer has it.
size_t placeOf(std::vector<Field>& fields, const iceberg::Metadata& table, int32_t id) {
  const size_t place = std::ranges::find(fields, id, &Field::id) - fields.begin();
  if (place < fields.size()) return place;
  const auto isOnTop = [&](const iceberg::Json& schema) {
    return std::ranges::any_of(schema.at("fields"), [&](const iceberg::Json& field) { return field.at("id") == id; });
  };
  if (std::ranges::none_of(table.json.at("schemas"), isOnTop))
    iceberg::refuse("Bobbin does not support equality deletes by a field within a struct");
  fields.push_back(table.field(id));
  return place;
}

}  // namespace

TableRows* TableRows::of(LogicalOperator& op) {
  return op.type == Op::LOGICAL_GET ? dynamic_cast<TableRows*>(op.Cast<LogicalGet>().bind_data.get()) : nullptr;
}

Scans::Scans(ClientContext& context, Transaction* transaction)
    : transaction_(transaction), lent_(make_shared_ptr<Lent>()) {
  duckdb::TableFunction function =
      builtIn<duckdb::TableFunctionCatalogEntry>(*context.db, "read_parquet").functions.GetFunctionByOffset(0);
  function.name = kListedScan;
  function.arguments = {LogicalType::BIGINT};
  function.named_parameters.clear();
  function.function_info = lent_;
  function.bind = [](ClientContext& client, duckdb::TableFunctionBindInput& input, vector<LogicalType>& types,
                     vector<string>& names) {
    const auto& sources = input.info->Cast<Lent>().sources;
    if (input.inputs[0].IsNull() || input.inputs[0].GetValue<uint64_t>() >= sources.size())
      throw duckdb::BinderException("that table function is for Bobbin's own use");
    return bindListedScan(client, listFiles(sources[input.inputs[0].GetValue<uint64_t>()]), types, names);
  };
  // A copy of the scan is then bound anew. The others would open its first file.
  function.serialize = nullptr;
  function.deserialize = nullptr;
  function.statistics = nullptr;
  function.get_partition_stats = nullptr;
  function.get_bind_info = nullptr;
  function.type_pushdown = nullptr;
  duckdb::ExtensionLoader(*context.db, "bobbin").RegisterFunction(function);
}

void Scans::forget() {
  lent_->sources.clear();
  numbered_.clear();
  numbers_.clear();
}

string Scans::lend(const TableRows& rows, std::vector<Field> fields, decltype(FileSource::find) find) {
  const auto numberOf = [this](const DataFile& file) {
    const auto [entry, isNew] = numbers_.try_emplace(file.location, numbered_.size());
    if (isNew) numbered_.push_back(file);
    return entry->second;
  };
  lent_->sources.push_back(
      make_shared_ptr<FileSource>(FileSource{rows.state, std::move(fields), std::move(find), numberOf}));
  return fmt::format("system.main.{}({})", kListedScan, lent_->sources.size() - 1);
}

string Scans::deleteJoins(const TableRows& rows, std::vector<Field>& fields) {
  const iceberg::Metadata& table = rows.state->metadata;
  std::vector<DataFile> byPosition;
  // By their columns, and by whether they hold in every partition.
  std::map<std::pair<std::vector<int64_t>, bool>, std::vector<DataFile>> byEquality;
  for (DataFile& file : rows.state->deleteFiles(*rows.files)) {
    const auto isVoid = [](const iceberg::PartitionField& field) {
      return field.transform.kind == iceberg::Transform::Kind::Void;
    };
    const bool isByPosition = file.content == DataFile::Content::PositionDeletes;
    if (!isByPosition && file.equalityIds.empty())
      iceberg::refuse("IO Error: the manifest names no column of the deletes in \"{}\"", file.location);
    (isByPosition ? byPosition : byEquality[{file.equalityIds, std::ranges::all_of(table.spec(file.specId), isVoid)}])
        .push_back(std::move(file));
  }
  string joins;
  if (!byPosition.empty()) {
    const std::vector<Field> columns{
        {duckdb::MultiFileReader::DELETE_FILE_PATH_FIELD_ID, "file_path", {iceberg::Type::Kind::String}},
        {duckdb::MultiFileReader::DELETE_POS_FIELD_ID, "pos", {iceberg::Type::Kind::Long}}};
    joins += fmt::format(" ANTI JOIN {} gone ON gone.c0 = t.file_location AND gone.c1 = t.file_row_number",
                         lend(rows, columns, alwaysThese(rows, byPosition)));
  }
  for (const auto& [kind, files] : byEquality) {
    std::vector<Field> keys;
    const string alias = fmt::format("gone{}", lent_->sources.size());
    string test = fmt::format("t.file_sequence < {}.file_sequence", alias);
    if (!kind.second) test += fmt::format(" AND t.file_partition = {}.file_partition", alias);
    for (const int64_t id : kind.first) {
      const size_t place = placeOf(fields, table, static_cast<int32_t>(id));
      test += fmt::format(" AND t.c{} IS NOT DISTINCT FROM {}.c{}", place, alias, keys.size());
      keys.push_back(fields[place]);
    }
    joins += fmt::format(" ANTI JOIN {} {} ON {}", lend(rows, keys, alwaysThese(rows, files)), alias, test);
  }
  return joins;
}

string Scans::rowsOf(const TableRows& rows, std::optional<std::vector<DataFile>> only) {
  std::vector<Field> fields = rows.state->schema.fields;
  std::vector<string> columns;
  while (columns.size() < fields.size()) columns.push_back(fmt::format("t.c{}", columns.size()));
  const string joins = deleteJoins(rows, fields);
  decltype(FileSource::find) find = [this, rows](const iceberg::Predicate& filters) {
    const iceberg::Predicate predicate{.parts = {rows.wanted, filters}};
    if (iceberg::TableChange* change = rows.name ? transaction_->findTable(*rows.name) : nullptr)
      change->noteRead(predicate);
    return alwaysThese(rows, rows.state->dataFiles(*rows.files, predicate))(predicate);
  };
  if (only) find = alwaysThese(rows, std::move(*only));
  return fmt::format("(SELECT {}, t.file_number * {} + t.file_row_number AS id FROM {} t{})", join(columns, ", "),
                     int64_t{1} << kPositionBits, lend(rows, fields, find), joins);
}

void Scans::redirect(TableScans& scans, duckdb::Binder& binder, Plan& plan, Cluster& cluster) {
  forEachOperator(plan, [&](Plan& op) {
    const TableRows* rows = TableRows::of(*op);
    if (!rows) return;
    cluster.expectWork();
    const auto& get = op->Cast<LogicalGet>();
    std::vector<string> columns;
    for (const duckdb::ColumnIndex& column : get.GetColumnIds()) {
      const idx_t index = column.GetPrimaryIndex();
      columns.push_back(column.IsVirtualColumn() ? "id"
                                                 : fmt::format("c{} AS {}", index, quotedName(get.names[index])));
    }
    Plan files = scans.bindPart(
        binder, fmt::format("SELECT {} FROM {}", columns.empty() ? "1" : join(columns, ", "), rowsOf(*rows)));
    files->Cast<duckdb::LogicalProjection>().table_index = get.table_index;
    op = std::move(files);
  });
}

}  // namespace bobbin::lake
