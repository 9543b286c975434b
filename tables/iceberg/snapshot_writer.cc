#include "tables/iceberg/snapshot_writer.h"

#include "common/units.h"
#include "tables/iceberg/catalog.h"

namespace bobbin::iceberg {
namespace {

using Status = DataFile::Status;

/// A query of one partition reads a whole manifest, and every commit lists them all.
constexpr size_t kMostEntries = 2000;
constexpr int64_t kFewEntries = 200;
constexpr size_t kMostSmallManifests = 16;

bool mayHold(const Manifest& manifest, const PartitionSpec& spec, const DataFile& file) {
  if (file.specId != manifest.specId) return false;
  for (size_t index = 0; index < std::min(spec.size(), manifest.partitions.size()); ++index) {
    const PartitionSummary& summary = manifest.partitions[index];
    const Type type = spec[index].type();
    const Datum& value = file.partition.at(index);
    if (isNone(value) || !summary.lower || !summary.upper || type.isFloating() || type.kind == Type::Kind::Uuid)
      continue;
    if (value < datumFromBytes(type, *summary.lower) || value > datumFromBytes(type, *summary.upper)) return false;
  }
  return true;
}

class SnapshotWriter {
 public:
  SnapshotWriter(const TableFiles& files, const Metadata& table, const TableChange& change,
                 std::vector<std::string>& written)
      : files_(files), table_(table), change_(change), written_(written), parent_(table.currentSnapshot()) {
    snapshot_ = {.id = change.snapshotId,
                 .parent = parent_ ? std::optional(parent_->id) : std::nullopt,
                 .sequence = table.json.at("last-sequence-number").get<int64_t>() + 1,
                 // A time must name one snapshot.
                 .timeMs = std::max(nowMs(), table.json.value("last-updated-ms", int64_t{0}) + 1),
                 // Some catalogs' buckets take only the names that Java gives, which have the number of a try.
                 .manifestList =
                     fmt::format("{}/metadata/snap-{}-0-{}.avro", table.location(), change.snapshotId, randomUuid())};
    for (const DataFile& file : change.removed) toRemove_.insert(file.location);
  }

  Json write(bool hasRead) {
    std::vector<Manifest> old =
        parent_ && !change_.removesAll ? readManifestList(files_, *parent_) : std::vector<Manifest>();
    std::erase_if(old, [&](const Manifest& manifest) {
      return manifest.liveFiles() == 0 || (manifest.holdsDeletes && change_.onlyCompacts);
    });
    std::vector<DataFile> entries = change_.added;
    const size_t small = std::ranges::count_if(old, isSmall);
    for (const Manifest& manifest : old) {
      if (manifest.specId == kUnknown)
        refuse("Bobbin does not support writing on a snapshot that has no manifest list");
      const bool isMerged =
          !manifest.holdsDeletes && (change_.mergesManifests || (small > kMostSmallManifests && isSmall(manifest)));
      const bool lacksCounts =
          std::ranges::count(manifest.files, kUnknown) + std::ranges::count(manifest.rows, kUnknown) > 0;
      if (!takeApart(manifest, isMerged || lacksCounts, entries)) manifests_.push_back(manifest);
    }
    if (!toRemove_.empty())
      conflict("another transaction has rewritten rows of {} that this one changes", change_.to.value().shown());
    writeEntries(std::move(entries));
    written_.push_back(snapshot_.manifestList);
    writeManifestList(files_, snapshot_, manifests_);

    Json json{{"snapshot-id", snapshot_.id},      {"sequence-number", snapshot_.sequence},
              {"timestamp-ms", snapshot_.timeMs}, {"manifest-list", snapshot_.manifestList},
              {"schema-id", table_.schemaId()},   {"summary", summary(hasRead)}};
    if (parent_) json["parent-snapshot-id"] = parent_->id;
    return Json::array(
        {{{"action", "add-snapshot"}, {"snapshot", json}},
         {{"action", "set-snapshot-ref"}, {"ref-name", "main"}, {"type", "branch"}, {"snapshot-id", snapshot_.id}}});
  }

 private:
  static bool isSmall(const Manifest& manifest) { return !manifest.holdsDeletes && manifest.liveFiles() < kFewEntries; }

  /// False if it can stay as it is.
  bool takeApart(const Manifest& manifest, bool must, std::vector<DataFile>& entries) {
    if (!must && (toRemove_.empty() || manifest.holdsDeletes)) return false;
    const PartitionSpec spec = table_.spec(manifest.specId);
    if (!must &&
        std::ranges::none_of(change_.removed, [&](const DataFile& file) { return mayHold(manifest, spec, file); }))
      return false;
    std::vector<DataFile> own = readManifest(files_, manifest);
    for (DataFile& entry : own) entry.status = toRemove_.erase(entry.location) > 0 ? Status::Deleted : Status::Existing;
    if (!must && std::ranges::count(own, Status::Deleted, &DataFile::status) == 0) return false;
    std::ranges::move(own, std::back_inserter(entries));
    return true;
  }

  /// In the order of their partitions, so that each manifest covers few.
  void writeEntries(std::vector<DataFile> entries) {
    const auto groupOf = [](const DataFile& file) {
      return std::pair(file.content != DataFile::Content::Rows, file.specId);
    };
    std::ranges::stable_sort(entries, [&](const DataFile& one, const DataFile& other) {
      if (groupOf(one) != groupOf(other)) return groupOf(one) < groupOf(other);
      const auto comesFirst = [](const Datum& a, const Datum& b) {
        return a.index() == 2 && b.index() == 2 ? std::strong_order(std::get<double>(a), std::get<double>(b)) < 0
                                                : a < b;
      };
      return std::ranges::lexicographical_compare(one.partition, other.partition, comesFirst);
    });
    for (std::span<const DataFile> rest = entries; !rest.empty();) {
      const auto most = rest.first(std::min(kMostEntries, rest.size()));
      const size_t count =
          std::ranges::find_if(most, [&](const DataFile& file) { return groupOf(file) != groupOf(most[0]); }) -
          most.begin();
      manifests_.insert(manifests_.begin(), writeManifest(files_, table_, snapshot_, rest.first(count)));
      written_.push_back(manifests_.front().location);
      rest = rest.subspan(count);
    }
  }

  std::string operation() const {
    if (change_.onlyCompacts || (change_.mergesManifests && change_.added.empty())) return "replace";
    if (change_.removed.empty() && !(change_.removesAll && parent_)) return "append";
    return change_.added.empty() ? "delete" : "overwrite";
  }

  std::map<std::string, std::string> summary(bool hasRead) const {
    std::map<std::string, int64_t> counts{{"total-records", 0}, {"total-data-files", 0}, {"total-delete-files", 0}};
    for (const Manifest& manifest : manifests_) {
      counts[manifest.holdsDeletes ? "total-delete-files" : "total-data-files"] += manifest.liveFiles();
      if (!manifest.holdsDeletes) counts["total-records"] += manifest.rows[0] + manifest.rows[1];
    }
    for (const auto& [word, list] : {std::pair("added", &change_.added), {"deleted", &change_.removed}}) {
      for (const DataFile& file : *list) {
        ++counts[fmt::format("{}-data-files", word)];
        counts[fmt::format("{}-records", word)] += file.rows;
      }
    }
    // Other writers add to these, and planners weigh a table by them.
    const auto inherited = [&](const char* key) {
      return !parent_ || change_.removesAll   ? 0
             : parent_->summary.contains(key) ? toInteger<int64_t>(parent_->summary.at(key))
                                              : std::nullopt;
    };
    if (std::optional<int64_t> bytes = inherited("total-files-size")) {
      for (const DataFile& file : change_.added) *bytes += file.bytes;
      for (const DataFile& file : change_.removed) *bytes -= file.bytes;
      counts["total-files-size"] = *bytes;
    }
    for (const char* key : {"total-position-deletes", "total-equality-deletes"}) {
      if (const std::optional<int64_t> rows = counts["total-delete-files"] == 0 ? 0 : inherited(key))
        counts[key] = *rows;
    }
    std::map<std::string, std::string> words{{"operation", operation()}};
    for (const auto& [key, count] : counts) words[key] = std::to_string(count);
    if (hasRead) words[kReadsKey] = "true";
    return words;
  }

  const TableFiles& files_;
  const Metadata& table_;
  const TableChange& change_;
  std::vector<std::string>& written_;
  const std::optional<Snapshot> parent_;
  Snapshot snapshot_;
  std::set<std::string> toRemove_;
  std::vector<Manifest> manifests_;
};

}  // namespace

Json writeSnapshot(const TableFiles& files, const Metadata& table, const TableChange& change, bool hasRead,
                   std::vector<std::string>& written) {
  return SnapshotWriter(files, table, change, written).write(hasRead);
}

}  // namespace bobbin::iceberg
