#include "planner/lake/data_writer.h"

#include "common/text.h"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "engine/lake/partition_key.h"
#include "engine/page_codec.h"
#include "planner/lake/file_stats.h"
#include "planner/lake/types.h"
#include "planner/sql_text.h"

namespace bobbin::lake {
namespace {

using iceberg::DataFile;
using iceberg::Field;
using TypeKind = iceberg::Type::Kind;

/// The value of COPY's option FIELD_IDS.
string fieldIdsOf(const iceberg::Type& type, std::optional<int32_t> ownId = std::nullopt) {
  std::vector<string> entries;
  if (ownId) entries.push_back(fmt::format("__duckdb_field_id: {}", *ownId));
  for (const Field& field : type.fields) {
    if (field.type.kind == TypeKind::Fixed)
      iceberg::refuse("Bobbin does not support writing Iceberg's type fixed, which \"{}\" has", field.name);
    entries.push_back(fmt::format("{}: {}", quotedName(field.name),
                                  field.type.isNested() ? fieldIdsOf(field.type, field.id) : std::to_string(field.id)));
  }
  return "{" + join(entries, ", ") + "}";
}

/// SQL for whether the value, or a part of it, is NULL where it is required. Empty if it cannot be.
string breachIn(const string& value, const Field& field) {
  std::vector<string> tests;
  for (const Field& part : field.type.fields) {
    const bool isItem = field.type.kind != TypeKind::Struct;
    // DuckDB's maps have no NULL keys.
    if (isItem && part.name == "key" && !part.type.isNested()) continue;
    const string item =
        isItem ? fmt::format("item{}", part.id) : fmt::format("struct_extract({}, {})", value, quotedText(part.name));
    const string test = breachIn(item, part);
    if (test.empty()) continue;
    const string items = field.type.kind == TypeKind::Map ? fmt::format("map_{}s({})", part.name, value) : value;
    tests.push_back(isItem ? fmt::format("list_contains(list_transform({}, lambda {}: {}), true)", items, item, test)
                           : fmt::format("{} IS NOT NULL AND ({})", value, test));
  }
  if (field.isRequired) tests.push_back(value + " IS NULL");
  return join(tests, " OR ");
}

/// SQL for the field with that id, within a struct whose fields `valueAt` gives. Empty if it is not there.
string sourceIn(const iceberg::Type& type, int32_t id, const std::function<string(size_t)>& valueAt) {
  for (size_t index = 0; type.kind == TypeKind::Struct && index < type.fields.size(); ++index) {
    const Field& field = type.fields[index];
    if (field.id == id) return valueAt(index);
    const auto partAt = [&](size_t part) {
      return fmt::format("struct_extract({}, {})", valueAt(index), quotedText(field.type.fields[part].name));
    };
    if (field.type.find(id)) return sourceIn(field.type, id, partAt);
  }
  return "";
}

string copyStatementOf(const iceberg::Name& name, const iceberg::Metadata& table, const string& source) {
  const iceberg::Type schema = table.schema();
  const auto columnAt = [](size_t index) { return fmt::format("rows.c{}", index); };
  std::vector<string> columns;
  for (const Field& field : schema.fields) {
    string value = columnAt(columns.size());
    if (const string breach = breachIn(value, field); !breach.empty())
      value = fmt::format("CASE WHEN {} THEN system.main.error({}) ELSE {} END", breach,
                          quotedText(fmt::format("NOT NULL constraint failed: {}.{}", name.name, field.name)), value);
    columns.push_back(value + " AS " + quotedName(field.name));
  }
  std::vector<string> keys;
  for (const iceberg::PartitionField& field : table.spec(table.specId())) {
    const string value =
        field.transform.kind == iceberg::Transform::Kind::Void ? "0" : sourceIn(schema, field.sourceId, columnAt);
    if (field.transform.kind == iceberg::Transform::Kind::Unknown || value.empty())
      iceberg::refuse(
          "Bobbin does not support writing {}, since it does not know how to compute its partition field \"{}\"",
          name.shown(), field.name);
    keys.push_back(quotedText(field.transform.name()) + ", " + value);
  }
  string keyName = "partition";
  while (std::ranges::any_of(schema.fields,
                             [&](const Field& field) { return duckdb::StringUtil::CIEquals(field.name, keyName); }))
    keyName += '_';
  if (!keys.empty())
    columns.push_back(fmt::format("system.main.{}({}) AS {}", kPartitionKey, join(keys, ", "), quotedName(keyName)));
  // Once a column has been widened, Trino 434 would miss rows by its Bloom filters.
  return fmt::format(
      "COPY (SELECT {} FROM {} AS rows) TO '{}' (FORMAT parquet, WRITE_BLOOM_FILTER false, FIELD_IDS {}, {})",
      join(columns, ", "), source, JobFileSystem::kOutputRoot, fieldIdsOf(schema),
      keys.empty() ? "FILE_SIZE_BYTES '512MiB'" : "PARTITION_BY " + quotedName(keyName));
}

Plan planOfCopy(PlanRunner& runner, const iceberg::Name& name, const iceberg::Metadata& table, Bound rows) {
  vector<LogicalType> types;
  for (const Field& field : table.schema().fields) types.push_back(duckTypeOf(field.type));
  rows.project(columnsOf(*rows.plan), types);
  TableScans& scans = runner.session().scans;
  Plan copy = scans.bindPart(*rows.binder, copyStatementOf(name, table, scans.lend({{}, types})));
  Plan* leaf = &copy;
  while (!(*leaf)->children.empty()) leaf = (*leaf)->children.data();
  const auto& get = (*leaf)->Cast<LogicalGet>();
  const Exprs given = columnsOf(*rows.plan);
  Exprs read;
  for (const duckdb::ColumnIndex& column : get.GetColumnIds()) read.push_back(given[column.GetPrimaryIndex()]->Copy());
  insertAbove(rows.plan, make_uniq<duckdb::LogicalProjection>(get.table_index, std::move(read)));
  *leaf = std::exchange(rows.plan, nullptr);
  rows.plan = std::move(copy);
  return runner.optimise(std::move(rows));
}

void requireStorable(const iceberg::PartitionSpec& spec, const std::vector<iceberg::Datum>& partition) {
  for (size_t index = 0; index < spec.size(); ++index) {
    const iceberg::Type type = spec[index].type();
    const iceberg::Datum& value = partition.at(index);
    if (std::holds_alternative<__int128>(value) &&
        iceberg::datumFromBytes(type, iceberg::bytesOfDatum(type, value)) != value)
      iceberg::refuse("Out of Range Error: a row's value of the partition field \"{}\" does not fit its type",
                      spec[index].name);
  }
}

/// Adds each file that has rows to both.
void takeStagedFiles(const string& collected, const iceberg::Metadata& metadata, CommitSpec& commit,
                     iceberg::TableChange& table) {
  const iceberg::Type schema = metadata.schema();
  const iceberg::PartitionSpec spec = metadata.spec(metadata.specId());
  forEachRow(collected, OutputSpec::stagedFileTypes(), [&](const vector<Value>& row) {
    const StagedFile staged{duckdb::StringValue::Get(row[0]), duckdb::StringValue::Get(row[1])};
    TableFileNote note;
    unpack(nullptr, duckdb::StringValue::Get(row[3]), note);
    DataFile file{.location = iceberg::locationOf(commit.target + "/" + staged.name),
                  .specId = metadata.specId(),
                  .partition = iceberg::partitionFromKey(note.partitionKey),
                  .bytes = static_cast<int64_t>(note.bytes)};
    describeFile(file, decodeFooter(std::move(note.footer)),
                 [&](const duckdb_parquet::SchemaElement& column) { return schema.find(column.field_id); });
    if (file.rows == 0) return;
    requireStorable(spec, file.partition);
    commit.files.push_back(staged);
    table.added.push_back(std::move(file));
  });
}

}  // namespace

uint64_t writeRows(PlanRunner& runner, const iceberg::Name& table, Bound rows) {
  Session& lake = runner.session().lake;
  const iceberg::Metadata metadata = lake.transaction().write(table).metadata();
  const shared_ptr<duckdb::Binder> binder = rows.binder;
  runner.cluster().expectWork();
  Plan plan = planOfCopy(runner, table, metadata, std::move(rows));
  const CutContext context = runner.contextFor(*binder);
  const string data = iceberg::pathOf(metadata.location()) + "/data/";
  // It is the same when the statement is planned again after a restart, and no other statement's, in any cluster.
  const string own = fmt::format("{}-{}-{}", context.statement.now, lake.statement.job, context.statement.firstBlock);
  Storages& storages = context.engine.files().storages();
  CommitSpec commit{.mode = CommitMode::Create,
                    .staging = data + string(JobFileSystem::kStagingPrefix) + own,
                    .target = data + own,
                    .secret = storages.secretFor(data + own + "/"),
                    .lake = LakeCommit()};
  // An upload that waits for its commit takes five requests, and a bucket for tables may refuse its receipt.
  if (isS3Path(data)) commit.staging = commit.target;
  if (!context.cluster.isDryRun()) {
    context.cluster.registerStaging({commit.staging, commit.secret});
    storages.of(commit.target + "/").makeDirectory(commit.staging);
  }
  const WriteSpec write{.staging = commit.staging, .target = commit.target, .toDirectory = true, .isForTable = true};
  const auto block = runner.runOptimised(
      *binder, std::move(plan), {.kind = OutputSpec::Kind::Files, .collect = Collect::ForScript, .write = write});
  if (context.cluster.isDryRun()) return 0;
  takeStagedFiles(block->output.value().collectedPath, metadata, commit, lake.transaction().write(table));
  if (commit.files.empty()) return 0;
  lake.transaction().changes().directories.push_back(commit.target);
  lake.statement.stagedFiles = std::move(commit);
  return block->output.value().rows;
}

void removeFiles(iceberg::TableChange& table, const std::vector<DataFile>& files) {
  std::set<string> own;
  for (const DataFile& file : files) {
    if (file.sequence == INT64_MAX) {
      own.insert(file.location);
    } else {
      table.removed.push_back({.location = file.location,
                               .specId = file.specId,
                               .partition = file.partition,
                               .rows = file.rows,
                               .bytes = file.bytes});
    }
  }
  std::erase_if(table.added, [&](const DataFile& file) { return own.contains(file.location); });
}

}  // namespace bobbin::lake
