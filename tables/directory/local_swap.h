#pragma once

#include <set>
#include <vector>

#include "protocol/planning.h"
#include "tables/directory/file_calls.h"

namespace bobbin {

/// The renames that put a commit's files into a local target, and those that take them out again. For one thread.
///
/// A *unit* is what one rename replaces: the whole target, a partition or a file, by the commit's mode. The staging
/// directory is a stored format, and holds:
///
///   new         The *mirror*: the new files, laid out as in the target. An exchange leaves the old unit here.
///   inodes      A line for each unit, written before the first swap: the inode of the new unit and, but for
///               version 1, how many directories above its place in the target are missing.
///   old-N       The old unit N, where the file system has no exchange.
///   undone-N    The new unit N, which version 1 took out again after a failure.
///
/// Every step first looks at where the inodes are, so each may be repeated after any failure or crash.
class LocalSwap {
 public:
  /// Reads how far an earlier try came. After a failure, make a new one.
  LocalSwap(FileCalls& files, const CommitSpec& commit);

  /// Makes the target wholly new, durably.
  void finish();
  /// Makes the target wholly old, durably. Not for a swap that `isWhollyNew`.
  void undo();

  /// Whether only syncing can be left to do.
  bool isWhollyNew() const;
  bool wasUndoneByVersion1() const;

 private:
  struct Unit {
    fs::path mirrored;
    fs::path live;
    fs::path aside;
    uint64_t inode = 0;
    size_t missingParents = 0;
  };

  void readInodes();
  void assembleMirror() const;
  void noteInodes();
  size_t countMissing(fs::path directory) const;
  bool isAt(const Unit& unit, const fs::path& path) const;
  void swapIn(const Unit& unit) const;
  void swapOut(const Unit& unit) const;
  void removeMadeParents(const Unit& unit) const;
  std::set<fs::path> changedDirectories() const;

  FileCalls& files_;
  const CommitSpec& commit_;
  const fs::path staging_;
  const fs::path mirror_;
  std::vector<Unit> units_;
  /// Until the inodes are noted, the target is untouched.
  bool hasBegun_ = false;
};

}  // namespace bobbin
