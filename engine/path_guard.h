#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "common/file.h"
#include "protocol/cluster.h"

namespace bobbin {

/// Decides which files SQL may touch, whatever the spelling or link that names them. Thread-safe.
class PathGuard {
 public:
  explicit PathGuard(PathPolicy policy);

  /// These take an absolute or `s3://` path, and throw a user's `Error`.
  void requireAccess(const std::string& path);
  /// Also needs the right to write, and refuses a directory that holds something protected, since a commit could
  /// replace it.
  void requireReplaceable(const std::string& path);

  /// Drops what it has learnt of directories and links, which a long session would outlive.
  void forget();

  /// Whether only some paths are allowed.
  bool confines() const { return !policy_.allowed.empty() || policy_.granted.confine(); }
  /// Why the path may not be touched; empty if it may.
  std::string objection(const std::string& path);
  /// Whether the path is protected, as opposed to merely outside `allowed_paths`.
  bool isProtected(const std::string& path);

 private:
  std::string resolve(const std::string& path);
  bool isProtectedPlace(const std::string& real);
  bool isInDaemonDirectory(const fs::path& directory);
  bool isProtectedContent(const std::string& real);

  PathPolicy policy_;
  std::recursive_mutex mutex_;
  std::map<std::string, fs::path> realDirectories_;
  std::map<std::string, bool> daemonDirectories_;
  std::optional<std::set<std::pair<dev_t, ino_t>>> protectedInodes_;
};

}  // namespace bobbin
