#pragma once

#include <future>
#include <map>
#include <mutex>

#include "storage/storages.h"

namespace bobbin {

/// The part at the end of a Parquet file that DuckDB reads first on S3, and that mostly holds the footer.
Extent likelyFooter(uint64_t fileSize);

/// Lists patterns on S3. A binder asks for one table after another, and would wait for each listing and then for its
/// footers, so a planner has all of a statement's begun at once. Thread-safe.
class S3Listings {
 public:
  /// Forgets every listing and begins these. From now on each is remembered until the next call.
  void begin(Storages& storages, const std::vector<std::string>& patterns);
  /// As `listCandidates`.
  std::vector<ObjectInfo> candidates(Storages& storages, const std::string& pattern);

 private:
  struct Listing {
    std::vector<ObjectInfo> objects;
    std::vector<Prefetch> footers;
  };

  static std::shared_future<Listing> list(Storages& storages, const std::string& pattern, std::launch when);

  std::mutex mutex_;
  bool remembers_ = false;
  std::map<std::string, std::shared_future<Listing>> listings_;
};

}  // namespace bobbin
