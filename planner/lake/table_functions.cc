#include "planner/lake/table_functions.h"

#include "common/text.h"
#include "common/units.h"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/parser/qualified_name.hpp"
#include "duckdb/planner/binder.hpp"
#include "engine/errors.h"
#include "engine/row_function.h"
#include "planner/lake/duck_catalog.h"
#include "planner/lake/types.h"

namespace bobbin::lake {
namespace {

struct ScanOfPath : duckdb::TableFunctionInfo {
  explicit ScanOfPath(JobFileSystem& files) : files(files) {}
  JobFileSystem& files;
};

/// Metadata can name any file, so each is checked as if the user had named it.
iceberg::TableFiles guardedFiles(JobFileSystem& system) {
  iceberg::TableFiles files(system.storages());
  files.beforeRead = [&system](const string& path) { system.guard().requireAccess(path); };
  return files;
}

string latestMetadataIn(const iceberg::TableFiles& files, const string& table) {
  const string directory = table + "/metadata";
  files.beforeRead(directory);
  std::map<int64_t, std::vector<string>> byVersion;
  std::optional<int64_t> hinted;
  for (const ObjectInfo& object : files.storageOf(directory).list(directory)) {
    const string name = fs::path(object.path).filename();
    if (name == "version-hint.text")
      hinted = files.read(object.path, [](const string& text) { return toInteger<int64_t>(trim(text)); });
    if (!name.ends_with(".metadata.json") && !name.ends_with(".metadata.json.gz")) continue;
    const size_t first = name.starts_with('v') ? 1 : 0;
    byVersion[toInteger<int64_t>(name.substr(first, name.find_first_of(".-") - first)).value_or(-1)].push_back(
        object.path);
  }
  if (byVersion.empty())
    iceberg::refuse("IO Error: \"{}\" is not an Iceberg table: it has no metadata/*.metadata.json", table);
  const std::vector<string>& latest =
      hinted && byVersion.contains(*hinted) ? byVersion[*hinted] : byVersion.rbegin()->second;
  if (latest.size() > 1)
    iceberg::refuse("IO Error: only a catalog knows which of \"{}\" and \"{}\" is current; name one of them", latest[0],
                    latest[1]);
  return latest[0];
}

iceberg::Metadata metadataAt(JobFileSystem& system, const string& given) {
  string path = system.absolute(given.starts_with("s3a://") ? iceberg::pathOf(given) : given);
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  const iceberg::TableFiles files = guardedFiles(system);
  return iceberg::Metadata::read(
      files, path.ends_with(".json") || path.ends_with(".json.gz") ? path : latestMetadataIn(files, path));
}

string textOf(const Value& argument) {
  if (argument.IsNull()) throw duckdb::BinderException("the table cannot be NULL");
  return argument.ToString();
}

unique_ptr<duckdb::FunctionData> bindScanOfPath(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                                vector<LogicalType>& types, vector<string>& names) {
  JobFileSystem& system = input.info->Cast<ScanOfPath>().files;
  const auto& options = input.named_parameters;
  if (options.size() > 1) throw duckdb::BinderException("give snapshot_from_id or snapshot_from_timestamp, not both");
  auto rows = make_uniq<TableRows>();
  asDuckDbError([&] {
    rows->files = make_shared_ptr<iceberg::TableFiles>(guardedFiles(system));
    rows->state = make_shared_ptr<iceberg::TableState>(stateAt(context, metadataAt(system, textOf(input.inputs[0])),
                                                               options.empty() ? Value() : options.begin()->second,
                                                               options.contains("snapshot_from_timestamp")));
    for (const iceberg::Field& field : rows->state->schema.fields) {
      names.push_back(field.name);
      types.push_back(duckTypeOf(field.type));
    }
  });
  return rows;
}

RowSource snapshotsOf(const iceberg::Metadata& table) {
  const LogicalType text = LogicalType::VARCHAR;
  vector<vector<Value>> rows;
  for (const iceberg::Snapshot& snapshot : table.snapshots()) {
    vector<Value> keys;
    vector<Value> values;
    for (const auto& [key, value] : snapshot.summary) {
      keys.emplace_back(key);
      values.emplace_back(value);
    }
    rows.push_back({Value::BIGINT(snapshot.sequence), Value::BIGINT(snapshot.id),
                    Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(duckdb::Timestamp::FromEpochMs(snapshot.timeMs))),
                    snapshot.operation(), snapshot.parent ? Value::BIGINT(*snapshot.parent) : Value(),
                    snapshot.manifestList, Value::MAP(text, text, keys, values)});
  }
  return RowSource::of({{"sequence_number", LogicalType::BIGINT},
                        {"snapshot_id", LogicalType::BIGINT},
                        {"timestamp_ms", LogicalType::TIMESTAMP_TZ},
                        {"operation", text},
                        {"parent_id", LogicalType::BIGINT},
                        {"manifest_list", text},
                        {"summary", LogicalType::MAP(text, text)}},
                       std::move(rows));
}

}  // namespace

iceberg::Name tableNamed(ClientContext& context, const string& text) {
  duckdb::QualifiedName name = duckdb::QualifiedName::Parse(text);
  duckdb::Binder::BindSchemaOrCatalog(context, name.catalog, name.schema);
  auto& table = duckdb::Catalog::GetEntry<duckdb::TableCatalogEntry>(context, name.catalog, name.schema, name.name);
  if (!isLake(table.catalog)) throw duckdb::BinderException("%s is not a table of lake", text);
  return nameOf(table);
}

void registerTableFunctions(Engine& engine, Transaction* transaction) {
  // The binder wants one, though `Scans::redirect` replaces the scan.
  const auto neverRuns = [](ClientContext&, duckdb::TableFunctionInput&, DataChunk&) {
    throw duckdb::NotImplementedException("iceberg_scan cannot be used there");
  };
  duckdb::TableFunction scan("iceberg_scan", {LogicalType::VARCHAR}, neverRuns, bindScanOfPath);
  scan.named_parameters = {{"snapshot_from_id", LogicalType::BIGINT},
                           {"snapshot_from_timestamp", LogicalType::TIMESTAMP_TZ}};
  scan.projection_pushdown = true;
  scan.verify_serialization = false;
  scan.function_info = make_shared_ptr<ScanOfPath>(engine.files());
  duckdb::ExtensionLoader(*engine.context().db, "bobbin").RegisterFunction(scan);

  registerRowFunction(
      engine.context(), "iceberg_snapshots", {LogicalType::VARCHAR},
      [&engine, transaction](const vector<Value>& arguments) {
        const string table = textOf(arguments[0]);
        return asDuckDbError([&] {
          const bool isPath = !transaction || table.find('/') < table.find('"');
          return snapshotsOf(isPath ? metadataAt(engine.files(), table)
                                    : transaction->withHistory(tableNamed(engine.context(), table)).metadata);
        });
      });
}

}  // namespace bobbin::lake
