#include "tables/iceberg/upkeep.h"

#include "common/file.h"
#include "common/text.h"

namespace bobbin::iceberg {
namespace {

/// One spelling of each, or a file in use could be taken for another that is not.
std::string normalPathOf(const std::string& location) {
  const std::string path = pathOf(location);
  return isS3Path(path) ? path : fs::weakly_canonical(path).string();
}

class UsedFiles {
 public:
  UsedFiles(const TableFiles& files, const Metadata& table) : files_(files), table_(table) {}

  void add(const Snapshot& snapshot) {
    if (!snapshot.manifestList.empty()) paths.insert(normalPathOf(snapshot.manifestList));
    for (const Manifest& manifest : readManifestList(files_, snapshot)) {
      if (!manifests_.insert(manifest.location).second) continue;
      paths.insert(normalPathOf(manifest.location));
      for (const DataFile& file : readManifest(files_, manifest)) paths.insert(normalPathOf(file.location));
    }
    for (const char* key : {"statistics", "partition-statistics"}) {
      for (const Json& each : table_.json.value(key, Json())) {
        if (each.at("snapshot-id") == snapshot.id) paths.insert(normalPathOf(each.at("statistics-path")));
      }
    }
  }

  void addAll(const StoredTable& table) {
    for (const Snapshot& snapshot : table_.snapshots()) add(snapshot);
    if (!table.metadataLocation.empty()) paths.insert(normalPathOf(table.metadataLocation));
    for (const Json& old : table_.json.at("metadata-log")) paths.insert(normalPathOf(old.at("metadata-file")));
  }

  std::vector<std::string> ownBut(const std::set<std::string>& kept) const {
    const std::string root = normalPathOf(table_.location());
    std::vector<std::string> own;
    std::ranges::copy_if(paths, std::back_inserter(own),
                         [&](const std::string& path) { return isAtOrBelow(path, root) && !kept.contains(path); });
    return own;
  }

  std::set<std::string> paths;

 private:
  const TableFiles& files_;
  const Metadata& table_;
  std::set<std::string> manifests_;
};

}  // namespace

std::set<int64_t> snapshotsToExpire(const Metadata& table, int64_t beforeMs) {
  std::set<int64_t> old;
  for (const Snapshot& snapshot : table.snapshots()) {
    if (snapshot.timeMs < beforeMs) old.insert(snapshot.id);
  }
  for (const Json& ref : table.json.at("refs")) {
    std::optional<Snapshot> kept = table.snapshot(ref.at("snapshot-id"));
    const Json least = ref.value("min-snapshots-to-keep", Json());
    for (int64_t left = least.is_null() ? 1 : std::clamp<int64_t>(least, 1, std::ssize(table.json.at("snapshots")));
         kept && left > 0; --left) {
      old.erase(kept->id);
      kept = kept->parent ? table.snapshot(*kept->parent) : std::nullopt;
    }
  }
  return old;
}

std::vector<std::string> filesOnlyOf(const TableFiles& files, const Metadata& table,
                                     const std::set<int64_t>& snapshots) {
  UsedFiles theirs(files, table);
  UsedFiles kept(files, table);
  for (const Snapshot& snapshot : table.snapshots()) (snapshots.contains(snapshot.id) ? theirs : kept).add(snapshot);
  return theirs.ownBut(kept.paths);
}

std::vector<std::string> allFilesOf(const TableFiles& files, const StoredTable& table) {
  UsedFiles used(files, table.metadata);
  used.addAll(table);
  std::vector<std::string> all = used.ownBut({});
  // The log names only the latest.
  const std::string directory = normalPathOf(table.metadata.location()) + "/metadata";
  for (const ObjectInfo& object : files.storageOf(directory).list(directory)) {
    if (used.paths.contains(object.path) || !object.path.ends_with(".metadata.json")) continue;
    if (Metadata::read(files, object.path).uuid() == table.metadata.uuid()) all.push_back(object.path);
  }
  return all;
}

std::vector<std::string> orphansOf(const TableFiles& files, const StoredTable& table, int64_t beforeMs) {
  UsedFiles used(files, table.metadata);
  used.addAll(table);
  std::vector<std::string> orphans;
  for (const char* part : {"/data", "/metadata"}) {
    const std::string directory = normalPathOf(table.metadata.location() + part);
    for (const ObjectInfo& object : files.storageOf(directory).list(directory)) {
      if (object.modifiedAt / 1000 >= beforeMs || used.paths.contains(normalPathOf(object.path)) ||
          object.path.ends_with("/version-hint.text"))
        continue;
      if (object.path.ends_with(".metadata.json") && Metadata::read(files, object.path).uuid() != table.metadata.uuid())
        refuse(
            "\"{}\" is another table's, whose files would be taken for orphans; if that table is gone, delete that "
            "file",
            object.path);
      orphans.push_back(object.path);
    }
  }
  return orphans;
}

void requireOwnFiles(const Metadata& table) {
  if (toLower(table.property("gc.enabled")) == "false")
    refuse("the table has gc.enabled=false, so its files may be another's too");
}

}  // namespace bobbin::iceberg
