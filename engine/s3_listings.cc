#include "engine/s3_listings.h"

#include <bit>
#include <ranges>

#include "common/units.h"
#include "storage/s3_glob.h"

namespace bobbin {

Extent likelyFooter(uint64_t fileSize) {
  const uint64_t size = std::min(fileSize, std::bit_ceil(std::clamp(fileSize / 1000, 64 * kKiB, 256 * kKiB)));
  return {fileSize - size, size};
}

std::shared_future<S3Listings::Listing> S3Listings::list(Storages& storages, const std::string& pattern,
                                                         std::launch when) {
  return std::async(when, [&storages, pattern, when] {
    constexpr size_t kFootersAhead = 16;
    Listing listing{listCandidates(storages.s3Client(pattern), pattern)};
    if (when != std::launch::async || !pattern.ends_with(".parquet")) return listing;
    for (const ObjectInfo& object : listing.objects | std::views::take(kFootersAhead))
      listing.footers.push_back(storages.of(pattern).reopen(object)->expect({likelyFooter(object.size)}));
    return listing;
  });
}

void S3Listings::begin(Storages& storages, const std::vector<std::string>& patterns) {
  constexpr size_t kMostAtOnce = 32;
  const std::lock_guard lock(mutex_);
  remembers_ = true;
  listings_.clear();
  for (const std::string& pattern : patterns) {
    if (listings_.size() < kMostAtOnce && !listings_.contains(pattern))
      listings_[pattern] = list(storages, pattern, std::launch::async);
  }
}

std::vector<ObjectInfo> S3Listings::candidates(Storages& storages, const std::string& pattern) {
  std::unique_lock lock(mutex_);
  const auto known = listings_.find(pattern);
  const auto listing = known != listings_.end() ? known->second : list(storages, pattern, std::launch::deferred);
  if (remembers_) listings_.emplace(pattern, listing);
  lock.unlock();
  return listing.get().objects;
}

}  // namespace bobbin
