#pragma once

#include <string>
#include <vector>

namespace bobbin {

/// Whoever holds the cluster's secret.
constexpr const char* kAdminUser = "admin";

/// Directories, S3 prefixes and schemas. What may be written may be read.
struct PathGrants {
  std::vector<std::string> read;
  std::vector<std::string> write;

  /// A user with no grant is held only to the cluster's `allowed_paths`.
  bool confine() const { return !read.empty() || !write.empty(); }
};

/// Whose work a session is, with the rights that they had when it began.
struct Owner {
  std::string user = kAdminUser;
  PathGrants paths;
};

}  // namespace bobbin
