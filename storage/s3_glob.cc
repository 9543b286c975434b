#include "storage/s3_glob.h"

#include <fnmatch.h>

#include <algorithm>

#include "common/parallel.h"

namespace bobbin {
namespace {

/// `folder` is text and ends in a slash; `pattern` is what is left to match below it.
std::vector<ObjectInfo> candidatesBelow(S3Client& client, const std::string& folder, const std::string& pattern,
                                        size_t threads) {
  const size_t wildcard = pattern.find_first_of("*?[\\");
  const std::string prefix = folder + pattern.substr(0, wildcard);
  const size_t levelBegin = pattern.rfind('/', wildcard) + 1;
  const size_t levelEnd = pattern.find('/', wildcard);
  const std::string level = pattern.substr(levelBegin, levelEnd - levelBegin);
  if (level == "**") return client.list(prefix);
  S3Client::Level found = client.listLevel(prefix);
  if (levelEnd == std::string::npos) return std::move(found.objects);

  const size_t nameBegin = folder.size() + levelBegin;
  const size_t passedOver = std::erase_if(found.folders, [&](const std::string& path) {
    return fnmatch(level.c_str(), path.substr(nameBegin, path.size() - nameBegin - 1).c_str(), 0) != 0;
  });
  // A flat listing takes 1,000 objects to a request, which beats a request for each of many folders.
  if (passedOver < found.folders.size() && found.folders.size() > threads) return client.list(prefix);

  std::vector<std::vector<ObjectInfo>> byFolder(found.folders.size());
  inParallel(byFolder.size(), threads, [&](size_t index) {
    byFolder[index] = candidatesBelow(client, found.folders[index], pattern.substr(levelEnd + 1),
                                      std::max<size_t>(1, threads / byFolder.size()));
  });
  std::vector<ObjectInfo> objects;
  for (std::vector<ObjectInfo>& some : byFolder) std::ranges::move(some, std::back_inserter(objects));
  return objects;
}

}  // namespace

std::vector<ObjectInfo> listCandidates(S3Client& client, const std::string& pattern) {
  std::vector<ObjectInfo> objects = candidatesBelow(client, "", pattern, client.requestsAtOnce());
  std::ranges::sort(objects, {}, &ObjectInfo::path);
  return objects;
}

}  // namespace bobbin
