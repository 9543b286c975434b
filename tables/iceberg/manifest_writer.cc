#include <cmath>
#include <ranges>

#include "tables/iceberg/avro.h"
#include "tables/iceberg/manifest.h"

namespace bobbin::iceberg {
namespace {

Json requiredField(int id, const std::string& name, const Json& type) {
  return {{"field-id", id}, {"name", name}, {"type", type}};
}

Json optionalField(int id, const std::string& name, const Json& type) {
  Json field = requiredField(id, name, Json::array({"null", type}));
  field["default"] = nullptr;
  return field;
}

Json recordOf(const std::string& name, const Json& fields) {
  return {{"type", "record"}, {"name", name}, {"fields", fields}};
}

Json arrayOf(int id, const Json& items) { return {{"type", "array"}, {"element-id", id}, {"items", items}}; }

Json statsField(int id, const std::string& name, int keyId, const char* valueType) {
  const Json pair = recordOf(fmt::format("k{}_v{}", keyId, keyId + 1),
                             {requiredField(keyId, "key", "int"), requiredField(keyId + 1, "value", valueType)});
  return optionalField(id, name, {{"type", "array"}, {"logicalType", "map"}, {"items", pair}});
}

size_t fixedSizeOf(const Type& type) {
  if (type.kind == Type::Kind::Decimal) return static_cast<size_t>(std::ceil(((type.size * std::log2(10)) + 1) / 8));
  return type.kind == Type::Kind::Uuid ? 16 : type.size;
}

Json avroTypeOf(const Type& type, int id) {
  using enum Type::Kind;
  Json fixed{{"type", "fixed"}, {"name", fmt::format("fixed_{}", id)}, {"size", fixedSizeOf(type)}};
  switch (type.kind) {
    case Date:
      return {{"type", "int"}, {"logicalType", "date"}};
    case Time:
      return {{"type", "long"}, {"logicalType", "time-micros"}};
    case Timestamp:
    case TimestampTz:
      return {{"type", "long"}, {"logicalType", "timestamp-micros"}, {"adjust-to-utc", type.kind == TimestampTz}};
    case Binary:
      return "bytes";
    case Uuid:
      fixed["logicalType"] = "uuid";
      return fixed;
    case Decimal:
      fixed.update({{"logicalType", "decimal"}, {"precision", type.size}, {"scale", type.scale}});
      return fixed;
    case Fixed:
      return fixed;
    default:
      return type.toJson();
  }
}

/// Avro's names are only of letters, digits and underscores.
std::string avroNameOf(const std::string& name) {
  std::string plain = name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "_" : "";
  for (const unsigned char c : name)
    plain += std::isalnum(c) != 0 || c == '_' ? std::string(1, static_cast<char>(c)) : fmt::format("_x{:X}", c);
  return plain;
}

Json entrySchemaOf(const PartitionSpec& spec) {
  Json partition = Json::array();
  for (const PartitionField& field : spec)
    partition.push_back(optionalField(field.id, avroNameOf(field.name), avroTypeOf(field.type(), field.id)));
  const Json file = recordOf(
      "r2", {requiredField(134, "content", "int"), requiredField(100, "file_path", "string"),
             requiredField(101, "file_format", "string"), requiredField(102, "partition", recordOf("r102", partition)),
             requiredField(103, "record_count", "long"), requiredField(104, "file_size_in_bytes", "long"),
             statsField(108, "column_sizes", 117, "long"), statsField(109, "value_counts", 119, "long"),
             statsField(110, "null_value_counts", 121, "long"), statsField(137, "nan_value_counts", 138, "long"),
             statsField(125, "lower_bounds", 126, "bytes"), statsField(128, "upper_bounds", 129, "bytes"),
             optionalField(132, "split_offsets", arrayOf(133, "long")),
             optionalField(135, "equality_ids", arrayOf(136, "int"))});
  return recordOf("manifest_entry",
                  {requiredField(0, "status", "int"), optionalField(1, "snapshot_id", "long"),
                   optionalField(3, "sequence_number", "long"), optionalField(4, "file_sequence_number", "long"),
                   requiredField(2, "data_file", file)});
}

void writeDatum(AvroWriter& out, const Type& type, const Datum& value) {
  using enum Type::Kind;
  if (!out.optional(!isNone(value))) return;
  std::string bytes = bytesOfDatum(type, value);
  if (type.kind != Decimal && datumFromBytes(type, bytes) != value && !type.isFloating())
    refuse("Out of Range Error: a partition's value does not fit its type, {}", type.toJson().dump());
  if (type.kind == Decimal) {
    if (bytes.size() > fixedSizeOf(type)) refuse("Out of Range Error: a partition's value does not fit its decimal");
    bytes.insert(0, fixedSizeOf(type) - bytes.size(), std::get<__int128>(value) < 0 ? '\xFF' : '\0');
  }
  if (type.kind == String || type.kind == Binary)
    out.counted(bytes);
  else if (type.kind == Boolean || type.isFloating() || type.kind > String)
    out.raw(bytes);
  else
    out.number(static_cast<int64_t>(std::get<__int128>(value)));
}

void writeEntry(AvroWriter& out, const PartitionSpec& spec, const DataFile& file, int64_t snapshotId) {
  out.number(static_cast<int64_t>(file.status));
  out.optional(true);
  out.number(file.status == DataFile::Status::Existing ? file.snapshotId : snapshotId);
  for (const int64_t sequence : {file.sequence, file.fileSequence}) {
    if (out.optional(file.status != DataFile::Status::Added)) out.number(sequence);
  }
  out.number(static_cast<int64_t>(file.content)).counted(file.location).counted(file.format);
  for (size_t index = 0; index < spec.size(); ++index) writeDatum(out, spec[index].type(), file.partition.at(index));
  out.number(file.rows).number(file.bytes);
  const auto writeKnown = [&](const auto& isKnown, const auto& write) {
    std::vector<const ColumnStats*> known;
    for (const ColumnStats& stats : file.stats) {
      if (isKnown(stats)) known.push_back(&stats);
    }
    out.optional(true);
    out.array(known, [&](const ColumnStats* stats) { write(out.number(stats->field), *stats); });
  };
  for (const auto count : {&ColumnStats::bytes, &ColumnStats::values, &ColumnStats::nulls, &ColumnStats::nans})
    writeKnown([&](const ColumnStats& stats) { return stats.*count != kUnknown; },
               [&](AvroWriter& to, const ColumnStats& stats) { to.number(stats.*count); });
  for (const auto bound : {&ColumnStats::lower, &ColumnStats::upper})
    writeKnown([&](const ColumnStats& stats) { return (stats.*bound).has_value(); },
               [&](AvroWriter& to, const ColumnStats& stats) { to.counted(*(stats.*bound)); });
  for (const std::vector<int64_t>* numbers : {&file.splits, &file.equalityIds}) {
    if (out.optional(!numbers->empty())) out.array(*numbers, [&](int64_t number) { out.number(number); });
  }
}

PartitionSummary summarise(const Type& type, std::span<const DataFile> entries, size_t index) {
  PartitionSummary summary{.mayHaveNan = false};
  Datum least;
  Datum most;
  for (const DataFile& entry : entries) {
    const Datum& value = entry.partition.at(index);
    const bool isNan = std::holds_alternative<double>(value) && std::isnan(std::get<double>(value));
    summary.hasNull = summary.hasNull || isNone(value);
    summary.mayHaveNan = summary.mayHaveNan || isNan;
    if (isNone(value) || isNan) continue;
    if (isNone(least) || value < least) least = value;
    if (isNone(most) || value > most) most = value;
  }
  if (isNone(least)) return summary;
  summary.lower = bytesOfDatum(type, least);
  summary.upper = bytesOfDatum(type, most);
  return summary;
}

}  // namespace

Manifest writeManifest(const TableFiles& files, const Metadata& table, const Snapshot& snapshot,
                       std::span<const DataFile> entries) {
  Manifest manifest{.location = fmt::format("{}/metadata/{}-m0.avro", table.location(), randomUuid()),
                    .specId = entries.front().specId,
                    .holdsDeletes = entries.front().content != DataFile::Content::Rows,
                    .sequence = snapshot.sequence,
                    .leastSequence = snapshot.sequence,
                    .snapshotId = snapshot.id,
                    .files = {},
                    .rows = {}};
  const PartitionSpec spec = table.spec(manifest.specId);
  for (const PartitionField& field : spec) {
    if (field.transform.kind == Transform::Kind::Unknown)
      refuse("Bobbin does not support the transform of the partition field {}", field.name);
    manifest.partitions.push_back(summarise(field.type(), entries, manifest.partitions.size()));
  }
  AvroWriter out;
  for (const DataFile& entry : entries) {
    writeEntry(out, spec, entry, snapshot.id);
    ++manifest.files.at(static_cast<size_t>(entry.status));
    manifest.rows.at(static_cast<size_t>(entry.status)) += entry.rows;
    if (entry.status == DataFile::Status::Existing)
      manifest.leastSequence = std::min(manifest.leastSequence, entry.sequence);
  }
  // Readers bind the spec to this schema, so it must have the spec's columns.
  const auto isInSchema = [&](const Json& schema) {
    const Type type = Type::from(schema);
    return std::ranges::all_of(spec, [&](const PartitionField& field) { return type.find(field.sourceId) != nullptr; });
  };
  const Json* schema = &table.schemaJson(table.schemaId());
  for (const Json& old : table.json.at("schemas") | std::views::reverse) schema = isInSchema(*schema) ? schema : &old;
  const std::string content = out.file(entrySchemaOf(spec),
                                       {{"schema", schema->dump()},
                                        {"schema-id", schema->at("schema-id").dump()},
                                        {"partition-spec", table.specJson(manifest.specId).dump()},
                                        {"partition-spec-id", std::to_string(manifest.specId)},
                                        {"format-version", "2"},
                                        {"content", manifest.holdsDeletes ? "deletes" : "data"}},
                                       entries.size());
  files.write(manifest.location, content);
  manifest.bytes = std::ssize(content);
  return manifest;
}

void writeManifestList(const TableFiles& files, const Snapshot& snapshot, const std::vector<Manifest>& manifests) {
  AvroWriter out;
  for (const Manifest& manifest : manifests) {
    out.counted(manifest.location).number(manifest.bytes).number(manifest.specId).number(manifest.holdsDeletes ? 1 : 0);
    out.number(manifest.sequence).number(manifest.leastSequence).number(manifest.snapshotId);
    for (const auto& counts : {manifest.files, manifest.rows})
      out.number(counts[1]).number(counts[0]).number(counts[2]);
    out.optional(true);
    out.array(manifest.partitions, [&](const PartitionSummary& summary) {
      out.raw(asBytes(summary.hasNull)).optional(true);
      out.raw(asBytes(summary.mayHaveNan));
      for (const auto& bound : {summary.lower, summary.upper}) {
        if (out.optional(bound.has_value())) out.counted(bound.value_or(""));
      }
    });
  }
  const Json summary =
      recordOf("r508", {requiredField(509, "contains_null", "boolean"), optionalField(518, "contains_nan", "boolean"),
                        optionalField(510, "lower_bound", "bytes"), optionalField(511, "upper_bound", "bytes")});
  const Json schema = recordOf(
      "manifest_file",
      {requiredField(500, "manifest_path", "string"), requiredField(501, "manifest_length", "long"),
       requiredField(502, "partition_spec_id", "int"), requiredField(517, "content", "int"),
       requiredField(515, "sequence_number", "long"), requiredField(516, "min_sequence_number", "long"),
       requiredField(503, "added_snapshot_id", "long"), requiredField(504, "added_files_count", "int"),
       requiredField(505, "existing_files_count", "int"), requiredField(506, "deleted_files_count", "int"),
       requiredField(512, "added_rows_count", "long"), requiredField(513, "existing_rows_count", "long"),
       requiredField(514, "deleted_rows_count", "long"), optionalField(507, "partitions", arrayOf(508, summary))});
  files.write(snapshot.manifestList,
              out.file(schema,
                       {{"snapshot-id", std::to_string(snapshot.id)},
                        {"parent-snapshot-id", snapshot.parent ? std::to_string(*snapshot.parent) : "null"},
                        {"sequence-number", std::to_string(snapshot.sequence)},
                        {"format-version", "2"}},
                       manifests.size()));
}

}  // namespace bobbin::iceberg
