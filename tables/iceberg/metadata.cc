#include "tables/iceberg/metadata.h"

#include <ranges>
#include <set>

#include "tables/iceberg/avro.h"

namespace bobbin::iceberg {
namespace {

/// Those of a partition's fields count from here.
constexpr int32_t kFirstPartitionId = 1000;

bool isHistory(std::string_view key) { return key == "snapshots" || key == "snapshot-log" || key == "metadata-log"; }

const Json* findBy(const Json& list, const char* key, int64_t id) {
  const auto found = std::find_if(list.rbegin(), list.rend(), [&](const Json& each) { return each.at(key) == id; });
  return found == list.rend() ? nullptr : &*found;
}

int32_t nextId(const Json& list, const char* key) {
  int32_t next = 0;
  for (const Json& each : list) next = std::max(next, each.at(key).get<int32_t>() + 1);
  return next;
}

Snapshot snapshotFrom(const Json& json) {
  Snapshot snapshot{.id = json.at("snapshot-id"),
                    .sequence = json.value("sequence-number", int64_t{0}),
                    .timeMs = json.at("timestamp-ms"),
                    .manifestList = json.value("manifest-list", "")};
  const auto has = [&](const char* key) { return json.contains(key) && !json[key].is_null(); };
  if (snapshot.manifestList.empty()) json.at("manifests").get_to(snapshot.manifests);
  if (has("parent-snapshot-id")) snapshot.parent = json["parent-snapshot-id"].get<int64_t>();
  if (has("schema-id")) snapshot.schemaId = json["schema-id"].get<int32_t>();
  if (has("summary")) json["summary"].get_to(snapshot.summary);
  return snapshot;
}

void fillInFormat1(Json& json) {
  if (!json.contains("schemas")) {
    json.at("schema").emplace("schema-id", 0);
    json["schemas"] = Json::array({json["schema"]});
    json["current-schema-id"] = json["schema"]["schema-id"];
  }
  if (!json.contains("partition-specs")) {
    json["partition-specs"] = Json::array({{{"spec-id", 0}, {"fields", json.at("partition-spec")}}});
    json["default-spec-id"] = 0;
  }
  for (Json& spec : json["partition-specs"]) {
    int32_t id = kFirstPartitionId;
    for (Json& field : spec.at("fields")) field.emplace("field-id", id++);
  }
}

/// The text of a JSON object with its lists of history emptied. The items of "snapshots" go in `snapshots`.
std::string cutHistory(std::string_view text, std::vector<std::string_view>& snapshots) {
  std::string rest;
  std::string_view key;
  size_t kept = 0;
  size_t item = 0;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      const size_t first = ++at;
      while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
      if (depth == 1) key = text.substr(first, at - first);
    } else if (c == '{' || c == '[') {
      if (++depth == 3) item = at;
      if (depth == 2 && c == '[' && isHistory(key)) rest += text.substr(kept, at + 1 - kept);
    } else if (c == '}' || c == ']') {
      if (depth == 3 && key == "snapshots") snapshots.push_back(text.substr(item, at + 1 - item));
      if (depth-- == 2 && c == ']' && isHistory(key)) kept = at;
    }
  }
  if (depth != 0) refuse("its JSON is cut off");
  return rest.append(text.substr(kept));
}

}  // namespace

int64_t nowMs() { return wallNow() / 1000; }

Metadata Metadata::from(Json json) {
  Metadata metadata{std::move(json)};
  Json& own = metadata.json;
  const int version = metadata.formatVersion();
  if (version != 1 && version != 2)
    refuse("Bobbin does not support Iceberg's format version {}, only 1 and 2", version);
  if (version == 1) fillInFormat1(own);
  for (const char* key : {"snapshots", "snapshot-log", "metadata-log"}) {
    if (own[key].is_null()) own[key] = Json::array();
  }
  for (const char* key : {"properties", "refs"}) {
    if (own[key].is_null()) own[key] = Json::object();
  }
  if (own["current-snapshot-id"].is_null() || own["current-snapshot-id"] == -1) own.erase("current-snapshot-id");
  if (const std::optional<Snapshot> current = metadata.currentSnapshot())
    own["refs"].emplace("main", Json{{"snapshot-id", current->id}, {"type", "branch"}});
  if (!metadata.property("encryption.key-id").empty()) refuse("Bobbin does not support encrypted tables");
  if (metadata.schema().kind != Type::Kind::Struct) refuse("its schema is not a struct");
  metadata.spec(metadata.specId());
  pathOf(metadata.location());
  return metadata;
}

Metadata Metadata::read(const TableFiles& files, const std::string& location) {
  return files.read(location, [](const std::string& content) {
    return from(content.starts_with("\x1F\x8B") ? parseJson(inflated(content, true)) : parseJson(content));
  });
}

Metadata Metadata::readPresent(const TableFiles& files, const std::string& location) {
  return files.read(location, [](const std::string& content) {
    const std::string text = content.starts_with("\x1F\x8B") ? inflated(content, true) : content;
    std::vector<std::string_view> snapshots;
    Json json = parseJson(cutHistory(text, snapshots));
    const std::string current = json.value("current-snapshot-id", Json()).dump();
    for (const std::string_view snapshot : snapshots) {
      if (snapshot.find(current) != std::string_view::npos) json["snapshots"].push_back(parseJson(snapshot));
    }
    return from(std::move(json)).withoutHistory();
  });
}

Metadata Metadata::ofNewTable(const std::string& location, const Type& schema, int32_t lastFieldId) {
  Json first = schema.toJson();
  first["schema-id"] = 0;
  return from({{"format-version", 2},
               {"table-uuid", randomUuid()},
               {"location", location},
               {"last-sequence-number", 0},
               {"last-updated-ms", nowMs()},
               {"last-column-id", lastFieldId},
               {"schemas", Json::array({first})},
               {"current-schema-id", 0},
               {"partition-specs", Json::array({{{"spec-id", 0}, {"fields", Json::array()}}})},
               {"default-spec-id", 0},
               {"last-partition-id", kFirstPartitionId - 1},
               {"sort-orders", Json::array({{{"order-id", 0}, {"fields", Json::array()}}})},
               {"default-sort-order-id", 0}});
}

std::string Metadata::location() const {
  const std::string location = json.at("location");
  return location.substr(0, location.find_last_not_of('/') + 1);
}

const Json& Metadata::schemaJson(int32_t id) const {
  const Json* found = findBy(json.at("schemas"), "schema-id", id);
  if (!found) refuse("the metadata of the table at \"{}\" lacks its schema {}", location(), id);
  return *found;
}

Field Metadata::field(int32_t id) const {
  if (const Type current = schema(); const Field* found = current.find(id)) return *found;
  for (const Json& each : json.at("schemas") | std::views::reverse) {
    if (const Type old = Type::from(each); const Field* found = old.find(id)) return *found;
  }
  refuse("no schema of the table at \"{}\" has the field {}", location(), id);
}

const Json& Metadata::specJson(int32_t id) const {
  const Json* found = findBy(json.at("partition-specs"), "spec-id", id);
  if (!found) refuse("the metadata of the table at \"{}\" lacks its partition spec {}", location(), id);
  return found->at("fields");
}

PartitionSpec Metadata::spec(int32_t id) const {
  PartitionSpec spec;
  for (const Json& each : specJson(id)) {
    const Type source = field(each.at("source-id")).type;
    const Transform transform = Transform::named(each.at("transform").get<std::string>());
    spec.push_back({each.at("field-id"), each.at("name"), each.at("source-id"), source,
                    transform.appliesTo(source) ? transform : Transform{Transform::Kind::Unknown}});
  }
  return spec;
}

std::vector<Snapshot> Metadata::snapshots() const {
  std::vector<Snapshot> all;
  std::ranges::transform(json.at("snapshots"), std::back_inserter(all), snapshotFrom);
  return all;
}

std::optional<Snapshot> Metadata::snapshot(int64_t id) const {
  const Json* found = findBy(json.at("snapshots"), "snapshot-id", id);
  return found ? std::optional(snapshotFrom(*found)) : std::nullopt;
}

std::optional<Snapshot> Metadata::currentSnapshot() const {
  if (!json.contains("current-snapshot-id")) return std::nullopt;
  std::optional<Snapshot> current = snapshot(json["current-snapshot-id"]);
  if (!current) refuse("it lacks its current snapshot");
  return current;
}

std::optional<Snapshot> Metadata::snapshotAt(int64_t timeMs) const {
  for (const Json& entry : json.at("snapshot-log") | std::views::reverse) {
    if (entry.at("timestamp-ms") <= timeMs) return snapshot(entry.at("snapshot-id"));
  }
  return std::nullopt;
}

void Metadata::apply(const Json& update) {
  const std::string action = update.at("action");
  const auto chosen = [&](const char* list, const char* key) {
    return update.at(key) == -1 ? json[list].back().at(key) : update[key];
  };
  const auto raise = [&](const char* key, const Json& value) { json[key] = std::max(json.value(key, Json(0)), value); };
  if (action == "add-schema") {
    json["schemas"].push_back(update.at("schema"));
    raise("last-column-id", update.at("last-column-id"));
  } else if (action == "set-current-schema") {
    json["current-schema-id"] = chosen("schemas", "schema-id");
  } else if (action == "add-spec") {
    json["partition-specs"].push_back(update.at("spec"));
    for (const Json& field : update["spec"].at("fields")) raise("last-partition-id", field.at("field-id"));
  } else if (action == "set-default-spec") {
    json["default-spec-id"] = chosen("partition-specs", "spec-id");
  } else if (action == "add-sort-order") {
    if (!findBy(json["sort-orders"], "order-id", 0)) json["sort-orders"].push_back(update.at("sort-order"));
  } else if (action == "set-default-sort-order") {
    json["default-sort-order-id"] = 0;
  } else if (action == "add-snapshot") {
    json["snapshots"].push_back(update.at("snapshot"));
    raise("last-sequence-number", update["snapshot"].at("sequence-number"));
    raise("last-updated-ms", update["snapshot"].at("timestamp-ms"));
  } else if (action == "set-snapshot-ref") {
    json["current-snapshot-id"] = json["refs"]["main"]["snapshot-id"] = update.at("snapshot-id");
    json["refs"]["main"]["type"] = "branch";
    json["snapshot-log"].push_back(
        {{"snapshot-id", update["snapshot-id"]}, {"timestamp-ms", json.at("last-updated-ms")}});
  } else if (action == "remove-snapshots") {
    const std::set<int64_t> gone = update.at("snapshot-ids");
    const auto isGone = [&](const Json& each) { return gone.contains(each.at("snapshot-id")); };
    for (const char* key : {"snapshots", "statistics", "partition-statistics"}) {
      if (json.contains(key) && json[key].is_array()) std::erase_if(json[key].get_ref<Json::array_t&>(), isGone);
    }
    // With a gap, the log would name the wrong snapshot for a time within it.
    auto& log = json["snapshot-log"].get_ref<Json::array_t&>();
    log.erase(log.begin(), std::find_if(log.rbegin(), log.rend(), isGone).base());
  } else {
    json["properties"].update(update.at("updates"));
  }
}

Json Metadata::updatesFor(const Type& schema, int32_t lastFieldId) const {
  Json added = schema.toJson();
  for (const Json& id : schemaJson(schemaId()).value("identifier-field-ids", Json::array())) {
    if (const Field* field = schema.find(id); field && field->isRequired) added["identifier-field-ids"].push_back(id);
  }
  // A catalog would not add it twice either.
  for (const Json& old : json.at("schemas")) {
    if (Type::from(old).toJson() == schema.toJson())
      return Json::array({{{"action", "set-current-schema"}, {"schema-id", old.at("schema-id")}}});
  }
  added["schema-id"] = nextId(json.at("schemas"), "schema-id");
  Json updates = Json::array({{{"action", "add-schema"}, {"schema", added}, {"last-column-id", lastFieldId}},
                              {{"action", "set-current-schema"}, {"schema-id", -1}}});
  // A sort order that names a dropped column would make the table unreadable to others.
  const auto isDropped = [&](const Json& key) { return !schema.find(key.at("source-id")); };
  const Json orders = json.value("sort-orders", Json::array());
  const Json* order = findBy(orders, "order-id", json.value("default-sort-order-id", 0));
  if (order && std::ranges::any_of(order->at("fields"), isDropped)) {
    updates.push_back({{"action", "add-sort-order"}, {"sort-order", {{"order-id", 0}, {"fields", Json::array()}}}});
    updates.push_back({{"action", "set-default-sort-order"}, {"sort-order-id", -1}});
  }
  return updates;
}

Json Metadata::updatesFor(const PartitionSpec& spec) const {
  int32_t lastId = json.value("last-partition-id", kFirstPartitionId - 1);
  Json fields = Json::array();
  for (const PartitionField& field : spec) {
    Json added{{"name", field.name}, {"source-id", field.sourceId}, {"transform", field.transform.name()}};
    for (const Json& old : json.at("partition-specs")) {
      for (const Json& other : old.at("fields")) {
        if (other.at("source-id") == field.sourceId && other.at("transform") == added["transform"])
          added["field-id"] = other.at("field-id");
      }
    }
    if (!added.contains("field-id")) added["field-id"] = ++lastId;
    fields.push_back(added);
  }
  for (const Json& old : json.at("partition-specs")) {
    if (old.at("fields") == fields)
      return Json::array({{{"action", "set-default-spec"}, {"spec-id", old.at("spec-id")}}});
  }
  return Json::array({{{"action", "add-spec"},
                       {"spec", {{"spec-id", nextId(json.at("partition-specs"), "spec-id")}, {"fields", fields}}}},
                      {{"action", "set-default-spec"}, {"spec-id", -1}}});
}

Metadata Metadata::withoutHistory() const {
  Metadata brief;
  for (const auto& [key, value] : json.items()) brief.json[key] = isHistory(key) ? Json::array() : value;
  if (json.contains("current-snapshot-id"))
    brief.json["snapshots"].push_back(*findBy(json["snapshots"], "snapshot-id", json["current-snapshot-id"]));
  return brief;
}

}  // namespace bobbin::iceberg
