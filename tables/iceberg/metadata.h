#pragma once

#include "tables/iceberg/table_files.h"
#include "tables/iceberg/transform.h"

namespace bobbin::iceberg {

struct Snapshot {
  int64_t id = 0;
  std::optional<int64_t> parent;
  int64_t sequence = 0;
  int64_t timeMs = 0;
  std::string manifestList;
  /// What format 1 may have in its place.
  std::vector<std::string> manifests;
  std::optional<int32_t> schemaId;
  std::map<std::string, std::string> summary;

  std::string operation() const { return summary.contains("operation") ? summary.at("operation") : ""; }
};

/// A table's metadata file. It keeps the JSON, so that what other engines have put there survives a commit.
struct Metadata {
  Json json;

  /// Checks it, and fills in what format 1 may leave out.
  static Metadata from(Json json);
  static Metadata read(const TableFiles& files, const std::string& location);
  /// As `withoutHistory` would give it, in a time that hardly grows with the history.
  static Metadata readPresent(const TableFiles& files, const std::string& location);
  /// `schema` has its ids.
  static Metadata ofNewTable(const std::string& location, const Type& schema, int32_t lastFieldId);

  int formatVersion() const { return json.at("format-version"); }
  std::string uuid() const { return json.value("table-uuid", ""); }
  /// With no slash at its end.
  std::string location() const;
  std::string property(const std::string& name) const { return json.at("properties").value(name, ""); }

  int32_t schemaId() const { return json.at("current-schema-id"); }
  const Json& schemaJson(int32_t id) const;
  Type schema(std::optional<int32_t> id = std::nullopt) const {
    return Type::from(schemaJson(id.value_or(schemaId())));
  }
  /// As the current schema has it, or else the latest that had it.
  Field field(int32_t id) const;
  int32_t specId() const { return json.at("default-spec-id"); }
  const Json& specJson(int32_t id) const;
  PartitionSpec spec(int32_t id) const;

  std::vector<Snapshot> snapshots() const;
  std::optional<Snapshot> snapshot(int64_t id) const;
  std::optional<Snapshot> currentSnapshot() const;
  /// The one that was current then.
  std::optional<Snapshot> snapshotAt(int64_t timeMs) const;

  /// Updates are spelled as a REST catalog takes them.
  void apply(const Json& update);
  /// These give the updates that make it the current one.
  Json updatesFor(const Type& schema, int32_t lastFieldId) const;
  /// Its fields need no ids.
  Json updatesFor(const PartitionSpec& spec) const;
  /// With no snapshot but the current one.
  Metadata withoutHistory() const;
};

int64_t nowMs();

}  // namespace bobbin::iceberg
