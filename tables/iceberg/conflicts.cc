#include "tables/iceberg/conflicts.h"

#include "tables/iceberg/catalog.h"
#include "tables/iceberg/snapshot_writer.h"

namespace bobbin::iceberg {
namespace {

/// Whether all that came after `base` only added rows, having read none. A mere reader can be taken to come before
/// those.
bool hasOnlyBlindAppends(const Metadata& now, const std::optional<Snapshot>& base) {
  std::optional<Snapshot> step = now.currentSnapshot();
  for (size_t left = now.json.at("snapshots").size(); step && left > 0; --left) {
    if (step->operation() != "append" || step->summary.contains(kReadsKey)) return false;
    if (step->parent == (base ? std::optional(base->id) : std::nullopt)) return true;
    step = step->parent ? now.snapshot(*step->parent) : std::nullopt;
  }
  return false;
}

/// The files that one of the snapshots has, and the other has not.
std::vector<DataFile> differenceOf(const TableFiles& files, const std::optional<Snapshot>& one,
                                   const std::optional<Snapshot>& other,
                                   const std::function<bool(const Manifest&)>& matters) {
  const auto toggle = [](auto& byLocation, auto item) {
    if (byLocation.erase(item.location) == 0) byLocation.emplace(std::string(item.location), std::move(item));
  };
  std::map<std::string, Manifest> manifests;
  for (const std::optional<Snapshot>& snapshot : {one, other}) {
    for (Manifest& manifest : snapshot ? readManifestList(files, *snapshot) : std::vector<Manifest>())
      toggle(manifests, std::move(manifest));
  }
  std::map<std::string, DataFile> entries;
  for (const auto& [location, manifest] : manifests) {
    for (DataFile& file : matters(manifest) ? readManifest(files, manifest) : std::vector<DataFile>())
      toggle(entries, std::move(file));
  }
  std::vector<DataFile> differing;
  for (auto& [location, file] : entries) differing.push_back(std::move(file));
  return differing;
}

}  // namespace

void requireNoConflict(const TableFiles& files, const TableChange& change, const Metadata& now) {
  const std::string table = change.from.value().shown();
  const Metadata& base = change.base;
  if (now.uuid() != base.uuid()) conflict("another transaction has replaced {}", table);
  const bool changesRows = change.makesSnapshot();
  const bool hasNewColumns =
      now.schemaId() != base.schemaId() || now.json.at("last-column-id") != base.json.at("last-column-id");
  const bool hasNewSpec =
      now.json.at("partition-specs") != base.json.at("partition-specs") || now.specId() != base.specId();
  const bool hasOtherIds = hasNewSpec || now.json.at("schemas").size() != base.json.at("schemas").size();
  if ((hasNewColumns && (changesRows || !change.reads.empty())) ||
      ((hasNewColumns || hasOtherIds) && !change.updates.empty()))
    conflict("another transaction has altered {}", table);

  const std::optional<Snapshot> before = base.currentSnapshot();
  if (now.json.value("current-snapshot-id", Json()) == base.json.value("current-snapshot-id", Json())) return;
  if (change.rollbackTo) conflict("another transaction has changed {}", table);
  if ((change.reads.empty() && change.removed.empty()) || (!change.writes() && hasOnlyBlindAppends(now, before)))
    return;
  if (before && !now.snapshot(before->id)) conflict("the snapshot of {} that this transaction read has expired", table);
  const Pruner read(change.updates.empty() ? now : change.metadata(),
                    {.test = Predicate::Test::Any, .parts = change.reads});
  // A new delete could be for a row that has been copied to another file.
  const auto matters = [&](const Manifest& manifest) { return manifest.holdsDeletes || read.mayMatch(manifest); };
  for (const DataFile& file : differenceOf(files, before, now.currentSnapshot(), matters)) {
    if (read.mayMatch(file) || (file.content != DataFile::Content::Rows && !change.removed.empty()))
      conflict("another transaction has changed rows of {} that this one read", table);
  }
}

}  // namespace bobbin::iceberg
