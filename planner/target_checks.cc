#include "planner/target_checks.h"

#include <fmt/format.h>

#include "common/text.h"
#include "engine/warnings.h"
#include "tables/directory/replaced_files.h"

namespace bobbin {
namespace {

string folderOf(const string& path) { return path.substr(0, path.rfind('/')); }

/// Resolves the links in directories, each once.
class RealPaths {
 public:
  string of(const string& path) {
    if (isS3Path(path)) return path;
    const string folder = fixedDirectoryOf(path);
    const auto [real, isNew] = folders_.try_emplace(folder);
    std::error_code ignored;
    if (isNew) real->second = fs::weakly_canonical(folder + "/", ignored);
    while (real->second.ends_with('/')) real->second.pop_back();
    return real->second + path.substr(folder.size());
  }

 private:
  std::map<string, string> folders_;
};

/// The partition columns in a name that is relative to the target, such as "year, month".
string layoutOf(const string& name) {
  std::vector<string> columns;
  const string folder = fs::path(name).parent_path();
  for (const std::string_view part : split(folder, '/')) {
    if (const size_t equals = part.find('='); equals != string::npos)
      columns.push_back(toLower(part.substr(0, equals)));
  }
  return join(columns, ", ");
}

bool isMarkerOrHidden(const string& name) {
  return std::ranges::any_of(split(name, '/'), [](std::string_view part) {
    return part.starts_with('.') || (part.starts_with('_') && part.find('=') == string::npos);
  });
}

/// What the names have in common that one FILENAME_PATTERN gives in one folder.
string withoutNumbers(const string& name) {
  string family = fs::path(name).filename();
  std::erase_if(family, [](char c) { return c == '_' || (c >= '0' && c <= '9'); });
  return fs::path(name).replace_filename(family);
}

}  // namespace

FileReads takeReadsWithin(FileReads& reads, const string& target) {
  RealPaths real;
  FileReads within;
  std::erase_if(reads.versions, [&](const auto& file) {
    const string path = real.of(file.first);
    if (!isAtOrBelow(path, target)) return false;
    within.note(path, file.second);
    if (reads.scanned.erase(file.first) > 0) within.scanned.insert(path);
    return true;
  });
  std::erase_if(reads.patterns, [&](const string& given) {
    const string pattern = real.of(given);
    if (!isAtOrBelow(pattern, target) && within.versions.empty()) return false;
    within.patterns.insert(pattern);
    return isAtOrBelow(pattern, target) || isAtOrBelow(target, fixedDirectoryOf(pattern));
  });
  return within;
}

void guardAgainstLostUpdate(Storage& storage, const FileReads& reads, CommitSpec& commit) {
  if (reads.isEmpty()) return;
  const ReplacedFiles replaced(commit);
  const std::vector<ObjectInfo> files = replaced.list(storage);
  std::set<string> present;
  for (const ObjectInfo& file : files) {
    present.insert(file.path);
    const auto seen = reads.versions.find(file.path);
    const auto wouldFind = [&](const string& pattern) { return matchesGlob(pattern, file.path); };
    if (seen == reads.versions.end()) {
      if (std::ranges::any_of(reads.patterns, wouldFind))
        throwConflict(commit.target, fmt::format("\"{}\" is new since the job read it", file.path));
    } else if (!seen->second.empty() && seen->second != file.version) {
      throwConflict(commit.target, fmt::format("\"{}\" has changed since the job read it", file.path));
    }
  }
  for (const auto& [path, version] : reads.versions) {
    if (replaced.include(path) && !present.contains(path))
      throwConflict(commit.target, fmt::format("\"{}\" has gone since the job read it", path));
  }
  commit.replacedDigest = ReplacedFiles::digestOf(files);
}

void checkKeptFiles(Storage& storage, const FileReads& reads, const CommitSpec& commit, bool replacesByName) {
  const ReplacedFiles replaced(commit);
  for (const string& path : reads.scanned) {
    if (commit.mode != CommitMode::ReplacePartitions || replaced.include(path)) continue;
    warnUser("PARTITION_KEPT", fmt::format("\"{}\" was read but got no new rows, so REPLACE_PARTITIONS keeps its old "
                                           "ones; OVERWRITE would drop them",
                                           folderOf(path)));
  }
  if (commit.files.empty()) return;
  const string layout = layoutOf(commit.files[0].name);
  std::set<string> families;
  for (const StagedFile& file : commit.files) families.insert(withoutNumbers(file.name));
  for (const ObjectInfo& file : storage.list(commit.target)) {
    const string name = file.path.substr(commit.target.size() + 1);
    if (isMarkerOrHidden(name) || replaced.include(file.path)) continue;
    if (replacesByName && families.contains(withoutNumbers(name))) {
      warnUser("FILE_KEPT",
               fmt::format("\"{}\" is named like the new files but is not replaced, so its rows stay beside "
                           "theirs; OVERWRITE would drop them",
                           file.path));
    }
    const string existing = layoutOf(name);
    if (replacesByName || existing.empty() || existing == layout) continue;
    throw Error(ErrorKind::User,
                fmt::format("cannot add to \"{}\": it is partitioned by ({}), and the new files by ({}). Use the same "
                            "PARTITION_BY, or OVERWRITE",
                            commit.target, existing, layout));
  }
}

}  // namespace bobbin
