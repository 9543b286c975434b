#include "engine/file_reads.h"

#include <fnmatch.h>

#include <span>

#include "common/text.h"

namespace bobbin {
namespace {

bool partsMatch(std::span<const std::string_view> pattern, std::span<const std::string_view> path) {
  if (pattern.empty() || path.empty()) return pattern.empty() && path.empty();
  if (pattern[0] == "**")
    return pattern.size() == 1 || partsMatch(pattern.subspan(1), path) || partsMatch(pattern, path.subspan(1));
  return fnmatch(string(pattern[0]).c_str(), string(path[0]).c_str(), 0) == 0 &&
         partsMatch(pattern.subspan(1), path.subspan(1));
}

}  // namespace

bool matchesGlob(std::string_view pattern, std::string_view path) {
  return partsMatch(split(pattern, '/'), split(path, '/'));
}

}  // namespace bobbin
