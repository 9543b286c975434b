#pragma once

#include <fmt/format.h>

#include <set>

#include "common/file.h"
#include "common/frame.h"
#include "protocol/planning.h"
#include "storage/storage.h"
#include "tables/directory/errors.h"

namespace bobbin {

/// The files that a commit would replace or delete.
class ReplacedFiles {
 public:
  explicit ReplacedFiles(const CommitSpec& commit) : commit_(commit) {
    if (commit.mode == CommitMode::File || commit.mode == CommitMode::Overwrite) units_.insert(commit.target);
    for (const StagedFile& file : commit.files) {
      const std::string path = commit.target + "/" + file.name;
      if (commit.mode == CommitMode::Merge) units_.insert(path);
      if (commit.mode == CommitMode::ReplacePartitions) units_.insert(path.substr(0, path.rfind('/')));
    }
  }

  bool include(std::string_view path) const {
    for (; path.size() >= commit_.target.size(); path = path.substr(0, path.rfind('/'))) {
      if (units_.contains(path)) return true;
    }
    return false;
  }

  /// As they are now.
  std::vector<ObjectInfo> list(Storage& storage) const {
    std::vector<ObjectInfo> files;
    if (commit_.mode != CommitMode::File) {
      files = storage.list(commit_.target);
    } else if (const std::unique_ptr<ObjectReader> file = storage.open(commit_.target)) {
      files.push_back(file->info());
    }
    std::erase_if(files, [&](const ObjectInfo& file) { return !include(file.path); });
    return files;
  }

  static std::string digestOf(const std::vector<ObjectInfo>& files) {
    uint64_t digest = 0;
    for (const ObjectInfo& file : files) digest = checksum(file.version, checksum(file.path, digest));
    return fmt::format("{:016x}", digest);
  }

  /// Throws a conflict if the script read them, and they have changed since it last looked.
  void requireUnchanged(Storage& storage) const {
    if (!commit_.replacedDigest.empty() && digestOf(list(storage)) != commit_.replacedDigest)
      throwConflict(commit_.target, "its files are no longer those that the job read");
  }

 private:
  const CommitSpec& commit_;
  std::set<std::string, std::less<>> units_;
};

}  // namespace bobbin
