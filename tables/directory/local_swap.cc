#include "tables/directory/local_swap.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <sstream>

#include "common/invariant.h"
#include "storage/local_storage.h"
#include "tables/directory/replaced_files.h"

namespace bobbin {
namespace {

fs::path below(const fs::path& root, const std::string& name) { return name.empty() ? root : root / name; }

/// Relative to the target, in the order that numbers them.
std::set<std::string> unitNamesOf(const CommitSpec& commit) {
  if (commit.mode != CommitMode::Merge && commit.mode != CommitMode::ReplacePartitions) return {""};
  std::set<std::string> names;
  for (const StagedFile& file : commit.files) {
    names.insert(commit.mode == CommitMode::Merge ? file.name : fs::path(file.name).parent_path().string());
  }
  return names;
}

}  // namespace

LocalSwap::LocalSwap(FileCalls& files, const CommitSpec& commit)
    : files_(files), commit_(commit), staging_(commit.staging), mirror_(staging_ / "new") {
  for (const std::string& name : unitNamesOf(commit)) {
    const fs::path aside = staging_ / fmt::format("old-{}", units_.size());
    units_.push_back({below(mirror_, name), below(commit.target, name), aside});
  }
  readInodes();
}

void LocalSwap::finish() {
  if (!hasBegun_) {
    assembleMirror();
    LocalStorage storage;
    ReplacedFiles(commit_).requireUnchanged(storage);
    noteInodes();
  }
  files_.sync(staging_);
  for (const Unit& unit : units_) {
    if (isAt(unit, unit.mirrored)) swapIn(unit);
  }
  for (const fs::path& directory : changedDirectories()) {
    if (files_.inspect(directory)) files_.sync(directory);
  }
}

void LocalSwap::undo() {
  if (!hasBegun_) return;
  for (const Unit& unit : std::views::reverse(units_)) swapOut(unit);
  for (const Unit& unit : units_) {
    unlessRefused("an empty directory stays in a target", [&] { removeMadeParents(unit); });
  }
  for (const fs::path& directory : changedDirectories()) {
    unlessRefused("a directory of an abandoned commit is not synced", [&] {
      if (files_.inspect(directory)) files_.sync(directory);
    });
  }
}

bool LocalSwap::isWhollyNew() const {
  const auto waits = [&](const Unit& unit) { return isAt(unit, unit.mirrored); };
  return hasBegun_ && std::ranges::none_of(units_, waits) && !wasUndoneByVersion1();
}

bool LocalSwap::wasUndoneByVersion1() const {
  for (size_t index = 0; hasBegun_ && index < units_.size(); ++index) {
    if (files_.inspect(staging_ / fmt::format("undone-{}", index))) return true;
  }
  return false;
}

void LocalSwap::readInodes() {
  const fs::path path = staging_ / "inodes";
  if (!files_.inspect(path)) return;
  const std::string noted = files_.read(path);
  // Version 1 named the file before it synced it, and swapped only after that.
  if (noted.empty()) return;
  std::istringstream lines(noted);
  for (Unit& unit : units_) {
    std::string line;
    std::getline(lines, line);
    std::istringstream fields(line);
    if (!(fields >> unit.inode)) throw Error(ErrorKind::Disk, fmt::format("the file \"{}\" is damaged", path.string()));
    fields >> unit.missingParents;
  }
  hasBegun_ = true;
}

void LocalSwap::assembleMirror() const {
  if (!files_.inspect(staging_)) throwStagingGone(staging_);
  std::set<fs::path> directories;
  if (commit_.mode != CommitMode::File) {
    files_.makeDirectories(mirror_);
    directories.insert(mirror_);
  }
  for (const StagedFile& file : commit_.files) {
    const fs::path place = below(mirror_, file.name);
    invariant(!file.name.starts_with('/'), "a staged file's name is relative to its target");
    if (!directories.contains(place.parent_path())) files_.makeDirectories(place.parent_path());
    if (!files_.inspect(place)) files_.rename(file.path, place);
    for (fs::path up = place.parent_path(); up != staging_; up = up.parent_path()) directories.insert(up);
  }
  for (const fs::path& directory : directories) files_.sync(directory);
}

void LocalSwap::noteInodes() {
  std::string lines;
  for (Unit& unit : units_) {
    const std::optional<FileCalls::Entry> fresh = files_.inspect(unit.mirrored);
    if (!fresh) throwStagingGone(staging_);
    unit.inode = fresh->inode;
    unit.missingParents = countMissing(unit.live.parent_path());
    lines += fmt::format("{} {}\n", unit.inode, unit.missingParents);
  }
  files_.write(staging_ / "inodes", lines);
  hasBegun_ = true;
}

size_t LocalSwap::countMissing(fs::path directory) const {
  size_t missing = 0;
  for (; directory.has_relative_path() && !files_.inspect(directory); directory = directory.parent_path()) ++missing;
  return missing;
}

bool LocalSwap::isAt(const Unit& unit, const fs::path& path) const {
  const std::optional<FileCalls::Entry> entry = files_.inspect(path);
  return entry && entry->inode == unit.inode;
}

void LocalSwap::swapIn(const Unit& unit) const {
  // Asked on every try, since another cluster may have written between two.
  if (commit_.mode == CommitMode::Create && files_.holdsFiles(unit.live)) throwTargetNotEmpty(commit_.target);
  const std::optional<FileCalls::Entry> old = files_.inspect(unit.live);
  if (!old) {
    files_.makeDirectories(unit.live.parent_path());
    return files_.rename(unit.mirrored, unit.live);
  }
  const bool replacesFile = commit_.mode == CommitMode::File || commit_.mode == CommitMode::Merge;
  if (old->isDirectory == replacesFile) {
    throw Error(ErrorKind::User, fmt::format("cannot write to \"{}\": it is {} directory", unit.live.string(),
                                             old->isDirectory ? "a" : "a file, not a"));
  }
  copyGroupAndAcls(unit.live, unit.mirrored);
  files_.setPermissions(unit.mirrored, old->permissions);
  // The only unit: once it is in, nothing will need the old one.
  if (commit_.mode == CommitMode::File) return files_.rename(unit.mirrored, unit.live);
  if (files_.exchange(unit.mirrored, unit.live)) return;
  // Without an exchange the unit is missing between two renames. Someone may have filled that gap after an earlier try.
  const bool fillsGap = files_.inspect(unit.aside).has_value();
  files_.rename(unit.live, fillsGap ? staging_ / fmt::format("displaced-{}", old->inode) : unit.aside);
  files_.rename(unit.mirrored, unit.live);
}

void LocalSwap::swapOut(const Unit& unit) const {
  const std::optional<FileCalls::Entry> mirrored = files_.inspect(unit.mirrored);
  if (!mirrored) {
    if (isAt(unit, unit.live)) files_.rename(unit.live, unit.mirrored);
  } else if (mirrored->inode != unit.inode) {
    // An exchange left the old unit in the mirror. Version 1 may have taken out the new one since.
    if (!files_.inspect(unit.live)) {
      files_.rename(unit.mirrored, unit.live);
    } else if (isAt(unit, unit.live)) {
      const bool exchanged = files_.exchange(unit.mirrored, unit.live);
      invariant(exchanged, "a file system that exchanged two names can exchange them again");
    }
  }
  if (files_.inspect(unit.aside)) files_.rename(unit.aside, unit.live);
}

void LocalSwap::removeMadeParents(const Unit& unit) const {
  fs::path directory = unit.live;
  for (size_t level = 0; level < unit.missingParents; ++level) {
    directory = directory.parent_path();
    const std::optional<FileCalls::Entry> entry = files_.inspect(directory);
    if (entry && entry->isDirectory) files_.remove(directory);
  }
}

std::set<fs::path> LocalSwap::changedDirectories() const {
  std::set<fs::path> directories;
  for (const Unit& unit : units_) {
    fs::path directory = unit.live;
    for (size_t level = 0; level <= unit.missingParents; ++level) {
      directory = directory.parent_path();
      directories.insert(directory);
    }
  }
  return directories;
}

}  // namespace bobbin
