#pragma once

#include <map>
#include <mutex>

#include "common/background.h"
#include "storage/s3_client.h"

namespace bobbin {

/// Fetches the parts of objects that readers expect to want, many at once and in the order asked, so that a core does
/// not idle through each request. Callers bound its memory by what they hold. Thread-safe.
class S3Prefetcher {
 public:
  explicit S3Prefetcher(S3Client& client) : client_(client) {}

  Prefetch expect(const ObjectInfo& object, const std::vector<Extent>& extents);
  /// Takes what it can from held parts, and requests the rest.
  void read(const ObjectInfo& object, std::span<char> buffer, uint64_t offset);

 private:
  class Part;
  /// A path, its version, and where a part ends.
  using Key = std::tuple<std::string, std::string, uint64_t>;

  /// The first held part that ends after `offset`, if any.
  std::shared_ptr<Part> partAfter(const ObjectInfo& object, uint64_t offset);

  S3Client& client_;
  std::mutex mutex_;
  std::multimap<Key, std::weak_ptr<Part>> parts_;
  /// Made on first use, since most processes never read ahead.
  std::optional<ThreadPool> requests_;
};

}  // namespace bobbin
