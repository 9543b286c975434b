#include "planner/lake/adoption.h"

#include "common/parallel.h"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/common/hive_partitioning.hpp"
#include "duckdb/common/multi_file/multi_file_states.hpp"
#include "duckdb/parser/parsed_data/create_table_info.hpp"
#include "duckdb/parser/qualified_name.hpp"
#include "duckdb/planner/binder.hpp"
#include "engine/errors.h"
#include "engine/lake/partition_key.h"
#include "parquet_reader.hpp"
#include "planner/lake/duck_catalog.h"
#include "planner/lake/file_stats.h"
#include "planner/lake/session.h"
#include "planner/lake/types.h"
#include "planner/sql_text.h"

namespace bobbin::lake {
namespace {

using iceberg::Json;

const iceberg::Field* fieldCalled(const iceberg::Type& type, const string& name) {
  const auto found = std::ranges::find(type.fields, name, &iceberg::Field::name);
  return found == type.fields.end() ? nullptr : &*found;
}

iceberg::Name nameInLake(ClientContext& context, const string& text) {
  const duckdb::QualifiedName name = duckdb::QualifiedName::Parse(text);
  duckdb::CreateTableInfo info(name.catalog, name.schema, name.name);
  const duckdb::SchemaCatalogEntry& schema = duckdb::Binder::CreateBinder(context)->BindSchema(info);
  if (!isLake(schema.catalog)) throw duckdb::BinderException("%s is not a table of lake", text);
  return {schema.name, name.name};
}

void createTableLike(Transaction& transaction, const iceberg::Name& name, const duckdb::MultiFileBindData& scan) {
  iceberg::Type schema;
  for (size_t index = 0; index < scan.names.size(); ++index)
    schema.fields.push_back({0, scan.names[index], icebergTypeOf(scan.types[index], scan.names[index])});
  transaction.createTable(name, schema);
  iceberg::TableChange& table = transaction.write(name);
  schema = table.base.schema();
  iceberg::PartitionSpec spec;
  for (const duckdb::HivePartitioningIndex& folder : scan.reader_bind.hive_partitioning_indexes)
    spec.push_back({0, schema.fields[folder.index].name, schema.fields[folder.index].id});
  table.updates = table.base.updatesFor(spec);
}

/// Adds the fields' present names to those that earlier files have.
Json mappingWith(Json mapping, const iceberg::Type& type) {
  for (const iceberg::Field& field : type.fields) {
    const auto isIt = [&](const Json& entry) { return entry.value("field-id", Json()) == field.id; };
    const auto hasName = [&](const Json& entry) { return std::ranges::count(entry.at("names"), Json(field.name)) > 0; };
    if (std::ranges::any_of(mapping, [&](const Json& entry) { return hasName(entry) && !isIt(entry); }))
      iceberg::refuse("no more files can be adopted: in those adopted earlier, \"{}\" is another column", field.name);
    if (std::ranges::none_of(mapping, isIt)) mapping.push_back({{"field-id", field.id}, {"names", Json::array()}});
    Json& entry = *std::ranges::find_if(mapping, isIt);
    if (!hasName(entry)) entry["names"].push_back(field.name);
    if (field.type.isNested()) entry["fields"] = mappingWith(entry.value("fields", Json::array()), field.type);
  }
  return mapping;
}

void requireOwnIds(const string& path, const duckdb::MultiFileColumnDefinition& column, const iceberg::Field& field) {
  if (!column.identifier.IsNull() && column.GetIdentifierFieldId() != field.id)
    iceberg::refuse(
        "\"{}\" cannot be adopted: its column \"{}\" has another field id than the table's. Copy it in with INSERT.",
        path, column.name);
  const auto& parts = field.type.kind == iceberg::Type::Kind::Map ? column.children.at(0).children : column.children;
  for (size_t index = 0; index < std::min(parts.size(), field.type.fields.size()); ++index)
    requireOwnIds(path, parts[index], field.type.fields[index]);
}

class Adopter {
 public:
  Adopter(Engine& engine, const iceberg::Metadata& table, const duckdb::MultiFileBindData& scan)
      : engine_(engine), schema_(table.schema()), specId_(table.specId()), spec_(table.spec(specId_)) {
    std::set<string> folders;
    std::set<string> keys;
    for (const duckdb::HivePartitioningIndex& folder : scan.reader_bind.hive_partitioning_indexes)
      folders.insert(folder.value);
    for (const iceberg::PartitionField& field : spec_)
      keys.insert(field.transform.kind == iceberg::Transform::Kind::Identity ? table.field(field.sourceId).name : "");
    if (folders != keys)
      iceberg::refuse(
          "the files cannot be adopted: the table must be partitioned by just the columns that their folders name");
  }

  /// Thread-safe.
  iceberg::DataFile describe(const string& given) const {
    const string path = engine_.files().absolute(given);
    const duckdb::ParquetReader reader(engine_.context(), given, duckdb::ParquetOptions(engine_.context()));
    iceberg::DataFile file{.location = iceberg::locationOf(isS3Path(path) ? path : fs::canonical(path).string()),
                           .specId = specId_,
                           .bytes = static_cast<int64_t>(engine_.files().pin(given).size)};
    std::set<string> withBounds;
    for (const duckdb::MultiFileColumnDefinition& column : reader.columns) {
      const iceberg::Field* field = fieldCalled(schema_, column.name);
      if (!field || !icebergTypeOf(column.type, column.name).widensTo(field->type))
        iceberg::refuse("\"{}\" cannot be adopted: the table has no column \"{}\" that holds a {}", path, column.name,
                        column.type.ToString());
      requireOwnIds(path, column, *field);
      // Not every writer's bounds allow for NaN.
      if (!column.type.IsFloating() && !column.type.IsUnsigned()) withBounds.insert(column.name);
    }
    describeFile(file, *reader.GetFileMetadata(), [&](const duckdb_parquet::SchemaElement& column) {
      const iceberg::Field* field = withBounds.contains(column.name) ? fieldCalled(schema_, column.name) : nullptr;
      const bool isTime = field && field->type.kind >= iceberg::Type::Kind::Time &&
                          field->type.kind <= iceberg::Type::Kind::TimestampTz;
      return isTime && !column.logicalType.TIMESTAMP.unit.__isset.MICROS ? nullptr : field;
    });
    addPartition(file, given);
    requireNoNulls(file);
    return file;
  }

 private:
  void addPartition(iceberg::DataFile& file, const string& path) const {
    const std::map<string, string> folders = duckdb::HivePartitioning::Parse(path);
    for (const iceberg::PartitionField& key : spec_) {
      const iceberg::Field& field = *schema_.find(key.sourceId);
      const iceberg::Datum& value = file.partition.emplace_back(datumOf(duckdb::HivePartitioning::GetValue(
          engine_.context(), field.name, folders.at(field.name), duckTypeOf(field.type))));
      const auto stats = std::ranges::find(file.stats, field.id, &iceberg::ColumnStats::field);
      if (stats == file.stats.end()) continue;
      const bool agrees = iceberg::isNone(value)
                              ? stats->nulls == file.rows
                              : stats->nulls == 0 && stats->lower == iceberg::bytesOfDatum(field.type, value) &&
                                    stats->upper == stats->lower;
      if (!agrees)
        iceberg::refuse("\"{}\" cannot be adopted: its column \"{}\" may differ from what its folder says", path,
                        field.name);
    }
  }

  void requireNoNulls(const iceberg::DataFile& file) const {
    for (const iceberg::Field& field : schema_.fields) {
      const auto stats = std::ranges::find(file.stats, field.id, &iceberg::ColumnStats::field);
      const size_t key = std::ranges::find(spec_, field.id, &iceberg::PartitionField::sourceId) - spec_.begin();
      const bool hasNone =
          key < spec_.size() ? !iceberg::isNone(file.partition[key]) : stats != file.stats.end() && stats->nulls == 0;
      if (field.isRequired && !hasNone)
        iceberg::refuse("\"{}\" cannot be adopted: it may have a NULL in \"{}\", which is NOT NULL", file.location,
                        field.name);
    }
  }

  Engine& engine_;
  const iceberg::Type schema_;
  const int32_t specId_;
  const iceberg::PartitionSpec spec_;
};

}  // namespace

void adoptFiles(PlanRunner& runner, const string& table, const string& path) {
  Transaction& transaction = runner.session().lake.transaction();
  const iceberg::Name name = nameInLake(runner.client(), table);
  Bound source = runner.bind(fmt::format("FROM system.main.read_parquet({})", quotedText(path)));
  const auto& scan = source.plan->children.at(0)->Cast<LogicalGet>().bind_data->Cast<duckdb::MultiFileBindData>();
  if (!transaction.findTable(name)) createTableLike(transaction, name, scan);
  const iceberg::Metadata metadata = transaction.write(name).metadata();
  const vector<duckdb::OpenFileInfo> paths = scan.file_list->GetAllFiles();
  const Adopter adopter(runner.session().engine, metadata, scan);
  std::vector<iceberg::DataFile> files(paths.size());
  inParallel(paths.size(), transaction.files().readsAtOnce(runner.session().engine.files().absolute(path)),
             [&](size_t index) {
               try {
                 files[index] = adopter.describe(paths[index].path);
               } catch (const Error&) {
                 throw;
               } catch (const std::exception& error) {
                 rethrowNaming(paths[index].path, error);
               }
             });
  std::set<string> present;
  for (const iceberg::DataFile& file : presentRows(transaction, name).state->dataFiles(transaction.files(), {}))
    present.insert(iceberg::pathOf(file.location));
  for (const iceberg::DataFile& file : files) {
    if (!present.insert(iceberg::pathOf(file.location)).second)
      iceberg::refuse("\"{}\" is in the table already", file.location);
  }
  const string mapping = metadata.property(kNameMapping);
  iceberg::TableChange& change = transaction.write(name);
  change.noteRead({});
  change.updates.push_back(
      {{"action", "set-properties"},
       {"updates",
        {{kNameMapping,
          mappingWith(iceberg::parseJson(mapping.empty() ? "[]" : mapping), metadata.schema()).dump()}}}});
  change.added = std::move(files);
}

}  // namespace bobbin::lake
