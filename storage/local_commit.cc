// A commit first assembles the new files as `<staging>/new`, a mirror of the target, and then swaps units of the
// mirror (the whole, partitions or files) with their twins in the target. The inode of each unit is noted before the
// first swap, so a repeated commit can tell a unit that still waits from the old one that a swap left in its place.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdio>
#include <ranges>
#include <set>

#include "common/file.h"
#include "common/text.h"
#include "storage/local_storage.h"

namespace bobbin {
namespace {

/// Empty if there is nothing at `path`.
std::string inodeOf(const fs::path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 ? std::to_string(status.st_ino) : "";
}

fs::path below(const fs::path& root, const std::string& name) { return name.empty() ? root : root / name; }

std::vector<std::string> unitsOf(const CommitSpec& commit) {
  if (commit.mode != CommitMode::Merge && commit.mode != CommitMode::ReplacePartitions) return {""};
  std::set<std::string> units;
  for (const StagedFile& file : commit.files) {
    units.insert(commit.mode == CommitMode::Merge ? file.name : fs::path(file.name).parent_path().string());
  }
  return {units.begin(), units.end()};
}

class LocalCommit {
 public:
  explicit LocalCommit(const CommitSpec& commit)
      : commit_(commit), staging_(commit.staging), mirror_(staging_ / "new"), units_(unitsOf(commit)) {}

  bool hasBegun() const { return fs::exists(staging_ / "inodes"); }

  void assemble() const {
    if (commit_.mode != CommitMode::File) fs::create_directory(mirror_);
    std::set<fs::path> directories;
    for (const StagedFile& file : commit_.files) {
      const fs::path place = below(mirror_, file.name);
      fs::create_directories(place.parent_path());
      if (!fs::exists(place)) fs::rename(file.path, place);
      for (fs::path up = place.parent_path(); up != staging_; up = up.parent_path()) directories.insert(up);
    }
    for (const fs::path& directory : directories) syncPath(directory);
    std::string inodes;
    for (const std::string& unit : units_) inodes += inodeOf(below(mirror_, unit)) + "\n";
    replaceFile(staging_ / "inodes", inodes);
    syncPath(staging_ / "inodes");
    syncPath(staging_);
  }

  /// On failure the target is put back as it was.
  void swapIn() const {
    const std::string noted = readFile(staging_ / "inodes");
    const std::vector<std::string_view> inodes = split(noted, '\n');
    std::set<fs::path> changed;
    size_t index = 0;
    try {
      for (; index < units_.size(); ++index) {
        if (inodeOf(below(mirror_, units_[index])) == inodes.at(index)) swapUnit(index);
        changed.insert(below(commit_.target, units_[index]).parent_path());
      }
    } catch (const std::exception&) {
      while (index-- > 0) undo(index);
      throw;
    }
    for (const fs::path& directory : changed) syncPath(directory);
  }

 private:
  fs::path asidePath(size_t index) const { return staging_ / fmt::format("old-{}", index); }

  void swapUnit(size_t index) const {
    const fs::path fresh = below(mirror_, units_[index]);
    const fs::path live = below(commit_.target, units_[index]);
    fs::create_directories(live.parent_path());
    if (inodeOf(live).empty()) return fs::rename(fresh, live);
    if (fs::is_directory(live) != fs::is_directory(fresh)) {
      throw Error(ErrorKind::User, fmt::format("cannot write to \"{}\": it is {} directory", live.string(),
                                               fs::is_directory(live) ? "a" : "a file, not a"));
    }
    fs::permissions(fresh, fs::status(live).permissions());
    if (commit_.mode == CommitMode::File) return fs::rename(fresh, live);
    if (renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, live.c_str(), RENAME_EXCHANGE) == 0) return;
    if (errno != EINVAL && errno != ENOSYS) throwErrno("cannot replace " + live.string());
    // NFS has no exchange, so there the unit is missing for an instant.
    fs::rename(live, asidePath(index));
    fs::rename(fresh, live);
  }

  void undo(size_t index) const {
    const fs::path live = below(commit_.target, units_[index]);
    std::error_code ignored;
    fs::rename(live, staging_ / fmt::format("undone-{}", index), ignored);
    fs::rename(below(mirror_, units_[index]), live, ignored);
    fs::rename(asidePath(index), live, ignored);
  }

  const CommitSpec& commit_;
  const fs::path staging_;
  const fs::path mirror_;
  const std::vector<std::string> units_;
};

}  // namespace

void LocalStorage::publish(const CommitSpec& commit) {
  // Orders this commit with those of other clusters, where the file system has locks.
  const Fd lock = openFile(fs::path(commit.staging).parent_path(), O_RDONLY | O_DIRECTORY);
  flock(lock.get(), LOCK_EX);
  const LocalCommit steps(commit);
  if (!steps.hasBegun()) {
    if (commit.mode == CommitMode::Create && !list(commit.target, "").empty()) throwTargetNotEmpty(commit.target);
    steps.assemble();
  }
  steps.swapIn();
}

}  // namespace bobbin
