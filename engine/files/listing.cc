#include "engine/files/listing.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include "common/text.h"
#include "engine/files/compression.h"
#include "engine/files/root_file_system.h"
#include "engine/warnings.h"

namespace bobbin {

using duckdb::FileSystem;
using duckdb::OpenFileInfo;

namespace {

bool matchesName(std::string_view pattern, std::string_view name) {
  return fnmatch(string(pattern).c_str(), string(name).c_str(), 0) == 0;
}

bool isHiddenName(std::string_view name) { return name.starts_with('.') || name.starts_with('_'); }

/// What writers and desktops leave beside the data, and nobody would miss.
bool isBookkeeping(std::string_view name) {
  static constexpr std::array kNames = {"_SUCCESS*",
                                        "_started_*",
                                        "_committed_*",
                                        "_metadata",
                                        "_common_metadata",
                                        "_temporary",
                                        "_tmp.*",
                                        "_spark_metadata",
                                        "_impala_insert_staging",
                                        ".*.crc",
                                        ".spark-staging*",
                                        ".hive-staging*",
                                        ".trino*",
                                        ".ipynb_checkpoints",
                                        ".git*",
                                        ".DS_Store",
                                        "._*",
                                        "*_$folder$"};
  return std::ranges::any_of(kNames, [&](const char* pattern) { return matchesName(pattern, name); });
}

bool isKnownEmpty(const OpenFileInfo& file) {
  if (!file.extended_info) return false;
  const auto size = file.extended_info->options.find("file_size");
  return size != file.extended_info->options.end() && size->second.GetValue<int64_t>() == 0;
}

/// The files that a path matches, less those that are hidden.
class Listing {
 public:
  Listing(ClientContext& context, const string& path) : pattern_(path) {
    FileSystem& system = FileSystem::GetFileSystem(context);
    files = system.Glob(path);
    if (files.size() == 1 && files[0].path == path) return;
    if (files.empty() && path.find_first_of("*?") == string::npos && !path.empty()) {
      isDirectory = true;
      pattern_ = path + (path.ends_with('/') ? "**/*" : "/**/*");
      files = system.Glob(pattern_);
    }
    if (!FileSystem::HasGlob(pattern_)) return;
    std::sort(files.begin(), files.end());
    fixedPart_ = pattern_.substr(0, pattern_.rfind('/', pattern_.find_first_of("*?[")) + 1);
    fixedPart_ = FileSystem::ExpandPath(fixedPart_, nullptr);
    std::erase_if(files, [&](const OpenFileInfo& file) { return isHidden(file.path); });
    if (std::ranges::all_of(files, isKnownEmpty)) return;
    leaveOut(isKnownEmpty, "is empty");
  }

  void leaveOut(const std::function<bool(const OpenFileInfo&)>& matches, std::string_view reason) {
    std::erase_if(files, [&](const OpenFileInfo& file) {
      if (!matches(file)) return false;
      leftOut.insert(fmt::format("\"{}\" {}, and is not read", file.path, reason));
      return true;
    });
  }

  vector<OpenFileInfo> files;
  bool isDirectory = false;
  std::set<string> leftOut;

 private:
  /// Whether the pattern asks for the name by its first character, which a wildcard does not.
  bool spellsOut(std::string_view name) const {
    return std::ranges::any_of(split(pattern_, '/'),
                               [&](std::string_view part) { return isHiddenName(part) && matchesName(part, name); });
  }

  bool isHidden(const string& path) {
    const size_t fixedAt = path.find(fixedPart_);
    size_t begin = fixedAt == string::npos ? 0 : fixedAt + fixedPart_.size();
    for (size_t end = 0; end != string::npos; begin = end + 1) {
      end = path.find('/', begin);
      const std::string_view name = std::string_view(path).substr(begin, end - begin);
      if (!(isHiddenName(name) || name.ends_with("_$folder$")) || spellsOut(name)) continue;
      if (isBookkeeping(name)) return true;
      const bool isPartition = end != string::npos && name.find('=') != string::npos;
      const bool hasWantedEnding = end == string::npos && !pattern_.ends_with('*');
      if (name.starts_with('_') && (isPartition || hasWantedEnding)) continue;
      leftOut.insert(
          fmt::format("\"{}\" is hidden by the '{}' that begins its name, and is not read; spell that out in "
                      "the path to read it",
                      path.substr(0, end), name[0]));
      return true;
    }
    return false;
  }

  string pattern_;
  string fixedPart_;
};

bool beginsAsParquet(ClientContext& context, const string& path) {
  string magic(4, '\0');
  FileSystem::GetFileSystem(context)
      .OpenFile(path, duckdb::FileFlags::FILE_FLAGS_READ)
      ->Read(magic.data(), magic.size());
  return magic == "PAR1";
}

}  // namespace

string formatByName(const string& path) {
  const string extension = formatExtensionOf(path);
  if (extension == ".parquet" || extension == ".parq") return "parquet";
  if (extension == ".csv" || extension == ".tsv") return "csv";
  return extension == ".json" || extension == ".jsonl" || extension == ".ndjson" ? "json" : "";
}

vector<OpenFileInfo> listTable(ClientContext& context, const string& path, const string& format) {
  Listing listing(context, path);
  const auto hasFormat = [&](const OpenFileInfo& file) { return formatByName(file.path) == format; };
  // Hive and Trino give their files no ending.
  if (listing.isDirectory && std::ranges::any_of(listing.files, hasFormat)) {
    const auto isOther = [&](const OpenFileInfo& file) {
      if (hasFormat(file)) return false;
      return format != "parquet" || !formatExtensionOf(file.path).empty() || !beginsAsParquet(context, file.path);
    };
    listing.leaveOut(isOther, "is not named as a " + format + " file");
  }
  if (listing.files.empty()) {
    throw duckdb::IOException("No files found that match the pattern \"%s\"%s", path,
                              listing.leftOut.empty() ? "" : ": " + *listing.leftOut.begin());
  }
  for (const string& note : listing.leftOut) warnUser("SKIPPED_FILE", note);
  return listing.files;
}

std::optional<string> formatOfTable(ClientContext& context, const string& path) {
  const Listing listing(context, path);
  if (listing.files.empty()) return std::nullopt;
  std::map<string, string> examples;
  for (const OpenFileInfo& file : listing.files) examples.emplace(formatByName(file.path), file.path);
  examples.erase("");
  if (examples.size() == 1) return examples.begin()->first;
  if (examples.empty() && beginsAsParquet(context, listing.files[0].path)) return "parquet";
  const string cause = examples.empty() ? fmt::format("the name \"{}\" does not tell its format", listing.files[0].path)
                                        : fmt::format(R"("{}" and "{}" differ in format)", examples.begin()->second,
                                                      examples.rbegin()->second);
  throw duckdb::BinderException("Cannot read \"%s\" as a table: %s. Use read_parquet, read_csv or read_json", path,
                                cause);
}

}  // namespace bobbin
