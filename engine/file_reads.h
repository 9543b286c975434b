#pragma once

#include <map>
#include <set>

#include "engine/fields.h"

namespace bobbin {

/// What statements have seen of files, so that a later write can tell whether it would undo someone else's. Paths are
/// absolute.
struct FileReads {
  /// The version that was first seen. It is empty for a file that was only listed.
  duckdb::map<string, string> versions;
  duckdb::set<string> patterns;
  /// The files whose rows were wanted, as opposed to their schema.
  duckdb::set<string> scanned;

  bool isEmpty() const { return versions.empty() && patterns.empty(); }
  void note(const string& path, const string& version) {
    if (string& known = versions[path]; known.empty()) known = version;
  }
  void add(const FileReads& later) {
    for (const auto& [path, version] : later.versions) note(path, version);
    patterns.insert(later.patterns.begin(), later.patterns.end());
    scanned.insert(later.scanned.begin(), later.scanned.end());
  }
  BOBBIN_FIELDS(FileReads, versions, patterns, scanned)
};

/// `**` stands for any number of directories.
bool matchesGlob(std::string_view pattern, std::string_view path);

/// The directory in which a pattern's wildcards begin.
inline string fixedDirectoryOf(const string& pattern) {
  return pattern.substr(0, pattern.rfind('/', pattern.find_first_of("*?[")));
}

}  // namespace bobbin
