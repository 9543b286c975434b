#include "tables/iceberg/catalog.h"
#include "tables/iceberg/rest_client.h"

namespace bobbin::iceberg {
namespace {

/// The property that has the id of the last transaction to have made no snapshot.
constexpr const char* kCommitKey = "bobbin.commit";

std::string routeOf(const std::string& schema, const char* kind) {
  return fmt::format("namespaces/{}/{}", http::percentEncode(schema), kind);
}
std::string routeOf(const Name& name, const char* kind) {
  return routeOf(name.schema, kind) + "/" + http::percentEncode(name.name);
}
Json identifierOf(const Name& name) { return {{"namespace", Json::array({name.schema})}, {"name", name.name}}; }

Json updatesThatMake(const Metadata& table) {
  const Json& json = table.json;
  return Json::array(
      {{{"action", "assign-uuid"}, {"uuid", table.uuid()}},
       {{"action", "upgrade-format-version"}, {"format-version", 2}},
       {{"action", "add-schema"},
        {"schema", table.schemaJson(table.schemaId())},
        {"last-column-id", json.at("last-column-id")}},
       {{"action", "set-current-schema"}, {"schema-id", -1}},
       {{"action", "add-spec"}, {"spec", {{"spec-id", table.specId()}, {"fields", table.specJson(table.specId())}}}},
       {{"action", "set-default-spec"}, {"spec-id", -1}},
       {{"action", "add-sort-order"}, {"sort-order", {{"order-id", 0}, {"fields", Json::array()}}}},
       {{"action", "set-default-sort-order"}, {"sort-order-id", -1}},
       {{"action", "set-location"}, {"location", table.location()}},
       {{"action", "set-properties"}, {"updates", json.at("properties")}}});
}

Json requirementsOf(const TableSwap& swap) {
  if (!swap.change.from) return Json::array({{{"type", "assert-create"}}});
  const Metadata& table = swap.before.metadata;
  Json requirements = Json::array(
      {{{"type", "assert-table-uuid"}, {"uuid", table.uuid()}},
       {{"type", "assert-ref-snapshot-id"},
        {"ref", "main"},
        {"snapshot-id", table.json.value("current-snapshot-id", Json())}},
       {{"type", "assert-current-schema-id"}, {"current-schema-id", table.schemaId()}},
       {{"type", "assert-default-spec-id"}, {"default-spec-id", table.specId()}},
       {{"type", "assert-last-assigned-field-id"}, {"last-assigned-field-id", table.json.at("last-column-id")}}});
  if (!swap.change.expireBeforeMs) return requirements;
  for (const auto& [name, ref] : table.json.at("refs").items())
    requirements.push_back({{"type", "assert-ref-snapshot-id"}, {"ref", name}, {"snapshot-id", ref.at("snapshot-id")}});
  return requirements;
}

Json commitRequestOf(const TableSwap& swap, const std::string& id) {
  Json updates = swap.change.from ? Json::array() : updatesThatMake(swap.before.metadata);
  updates.insert(updates.end(), swap.updates.begin(), swap.updates.end());
  if (!updates.empty() && !swap.change.makesSnapshot())
    updates.push_back({{"action", "set-properties"}, {"updates", {{kCommitKey, id}}}});
  return {{"identifier", identifierOf(swap.change.to.value())},
          {"requirements", requirementsOf(swap)},
          {"updates", updates}};
}

class RestCatalog : public Catalog {
 public:
  RestCatalog(const LakeSettings& settings, const TableFiles& files) : client_(settings), files_(files) {}

  std::vector<std::string> schemas() override {
    std::vector<std::string> names;
    for (const Json& levels : client_.list("namespaces", "namespaces")) names.push_back(levels.at(0));
    return names;
  }
  std::vector<std::string> tables(const std::string& schema) override { return namesAt(routeOf(schema, "tables")); }
  std::vector<std::string> views(const std::string& schema) override { return namesAt(routeOf(schema, "views")); }

  std::optional<StoredTable> load(const Name& name) override {
    const RestClient::Answer answer = client_.send("GET", routeOf(name, "tables"));
    if (answer.status == 404) return std::nullopt;
    return StoredTable{answer.require().value("metadata-location", ""), metadataIn(answer, name)};
  }

  std::optional<View> loadView(const Name& name) override {
    const RestClient::Answer answer = client_.send("GET", routeOf(name, "views"));
    if (answer.status == 404) return std::nullopt;
    const Json& metadata = answer.require().at("metadata");
    for (const Json& version : metadata.at("versions")) {
      if (version.at("version-id") != metadata.at("current-version-id")) continue;
      const Json& summary = version.at("summary");
      for (const Json& each : version.at("representations")) {
        if (each.value("dialect", "") == "duckdb")
          return View{each.at("sql"), parseJson(summary.value("duckdb.names", "[]")),
                      parseJson(summary.value("duckdb.types", "[]"))};
      }
    }
    refuse("Bobbin does not support the view {}, which is not in DuckDB's dialect", name.shown());
  }

  Metadata draftTable(const Name& name, const Type& schema, int32_t) override {
    addSchema(name.schema);
    Json json = schema.toJson();
    json["schema-id"] = 0;
    return metadataIn(
        client_.send(
            "POST", routeOf(name.schema, "tables"),
            {{"name", name.name}, {"schema", json}, {"stage-create", true}, {"properties", {{"format-version", "2"}}}}),
        name);
  }

  bool hasCommitted(const Changes& changes) override {
    const auto written = std::ranges::find_if(changes.tables, &TableChange::writes);
    // A schema's or a view's change can be made twice.
    if (written == changes.tables.end()) return false;
    const std::optional<StoredTable> now = load(written->to ? *written->to : written->from.value());
    const bool isThere = now && now->metadata.uuid() == written->base.uuid();
    if (written->from != written->to) return isThere == written->to.has_value();
    if (!isThere) return false;
    const Metadata& table = now->metadata;
    if (!written->makesSnapshot()) return table.property(kCommitKey) == changes.id;
    if (table.snapshot(written->snapshotId)) return true;
    // Its snapshot can have expired only after the one that it began with.
    const std::optional<Snapshot> base = written->base.currentSnapshot();
    const std::vector<Snapshot> kept = table.snapshots();
    const auto isFirst = [](const Snapshot& each) { return !each.parent; };
    if (written->added.empty() || kept.empty() ||
        (base ? table.snapshot(base->id).has_value() : std::ranges::any_of(kept, isFirst)))
      return false;
    const std::vector<DataFile> live =
        TableState{.metadata = table, .snapshot = table.currentSnapshot()}.dataFiles(files_, {});
    return std::ranges::count(live, written->added[0].location, &DataFile::location) > 0;
  }

  bool swapIn(const Changes& changes, std::vector<TableSwap>& swaps) override {
    std::vector<const TableSwap*> written;
    for (const TableSwap& swap : swaps) {
      if (swap.change.writes()) written.push_back(&swap);
    }
    const auto goesAlone = [](const TableSwap* swap) {
      return swap->change.from && swap->change.from != swap->change.to;
    };
    const bool needsOwnRequest =
        !changes.views.empty() || !changes.droppedSchemas.empty() || std::ranges::any_of(written, goesAlone);
    const bool renamesAndChanges = !written.empty() && goesAlone(written[0]) && !written[0]->updates.empty();
    if (renamesAndChanges ||
        (needsOwnRequest && written.size() + changes.views.size() + changes.droppedSchemas.size() > 1))
      refuse(
          "Bobbin does not support that in one transaction: a REST catalog drops, renames and changes views one at a "
          "time");
    for (const std::string& schema : changes.newSchemas) addSchema(schema);
    if (!changes.droppedSchemas.empty()) return remove("namespaces/" + http::percentEncode(changes.droppedSchemas[0]));
    if (!changes.views.empty()) return swapView(changes.views[0]);
    if (written.empty()) return true;
    const TableChange& first = written[0]->change;
    if (!first.to) return remove(routeOf(first.from.value(), "tables") + "?purgeRequested=false");
    if (goesAlone(written[0]))
      return isAccepted(
          client_.send("POST", "tables/rename",
                       {{"source", identifierOf(first.from.value())}, {"destination", identifierOf(*first.to)}}));
    if (written.size() == 1)
      return isAccepted(client_.send("POST", routeOf(*first.to, "tables"), commitRequestOf(*written[0], changes.id)));
    Json all = Json::array();
    for (const TableSwap& swap : swaps) all.push_back(commitRequestOf(swap, changes.id));
    const RestClient::Answer answer = client_.send("POST", "transactions/commit", {{"table-changes", all}});
    if (answer.status == 404 || answer.status == 405 || answer.status == 406 || answer.status == 501)
      refuse(
          "Bobbin does not support a transaction that writes several tables in this REST catalog, which cannot commit "
          "them at once");
    return isAccepted(answer);
  }

 private:
  static Metadata metadataIn(const RestClient::Answer& answer, const Name& name) {
    const Json& body = answer.require();
    try {
      return Metadata::from(body.at("metadata"));
    } catch (const std::exception& error) {
      refuse("IO Error: cannot read the REST catalog's metadata of {}: {}", name.shown(), error.what());
    }
  }

  static bool isAccepted(const RestClient::Answer& answer) {
    if (answer.status != 409) answer.require();
    return answer.isOk();
  }

  std::vector<std::string> namesAt(const std::string& route) {
    std::vector<std::string> names;
    for (const Json& identifier : client_.list(route, "identifiers")) names.push_back(identifier.at("name"));
    return names;
  }

  void addSchema(const std::string& schema) {
    if (client_.send("GET", "namespaces/" + http::percentEncode(schema)).status != 404) return;
    isAccepted(
        client_.send("POST", "namespaces", {{"namespace", Json::array({schema})}, {"properties", Json::object()}}));
  }

  bool remove(const std::string& route) {
    if (const RestClient::Answer answer = client_.send("DELETE", route); answer.status != 404) answer.require();
    return true;
  }

  bool swapView(const ViewChange& change) {
    if (!change.view) return remove(routeOf(change.name, "views"));
    const View& view = *change.view;
    // The types that matter are DuckDB's, which are in the summary.
    Type columns;
    for (const std::string& name : view.columnNames)
      columns.fields.push_back({static_cast<int32_t>(columns.fields.size()) + 1, name, {Type::Kind::String}});
    Json schema = columns.toJson();
    schema["schema-id"] = 0;
    Json version{{"version-id", 1},
                 {"timestamp-ms", nowMs()},
                 {"schema-id", 0},
                 {"default-namespace", Json::array({change.name.schema})},
                 {"summary",
                  {{"engine-name", "bobbin"},
                   {"duckdb.names", Json(view.columnNames).dump()},
                   {"duckdb.types", Json(view.columnTypes).dump()}}},
                 {"representations", Json::array({{{"type", "sql"}, {"sql", view.sql}, {"dialect", "duckdb"}}})}};
    addSchema(change.name.schema);
    const RestClient::Answer made = client_.send(
        "POST", routeOf(change.name.schema, "views"),
        {{"name", change.name.name}, {"schema", schema}, {"view-version", version}, {"properties", Json::object()}});
    if (made.status == 404 || made.status == 405 || made.status == 406 || made.status == 501)
      refuse("Bobbin does not support views in this REST catalog, which has none");
    if (isAccepted(made)) return true;
    if (const std::optional<View> there = loadView(change.name); there && there->sql == view.sql) return true;
    if (!change.existed) conflict("another transaction has made {}", change.name.shown());
    version["schema-id"] = -1;
    return isAccepted(
        client_.send("POST", routeOf(change.name, "views"),
                     {{"updates", Json::array({{{"action", "add-schema"}, {"schema", schema}},
                                               {{"action", "add-view-version"}, {"view-version", version}},
                                               {{"action", "set-current-view-version"}, {"view-version-id", -1}}})}}));
  }

  RestClient client_;
  const TableFiles& files_;
};

}  // namespace

std::unique_ptr<Catalog> openRestCatalog(const LakeSettings& settings, const TableFiles& files) {
  return std::make_unique<RestCatalog>(settings, files);
}

}  // namespace bobbin::iceberg
