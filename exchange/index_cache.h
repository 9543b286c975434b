#pragma once

#include <map>
#include <mutex>
#include <random>

#include "exchange/shuffle_index.h"

namespace bobbin {

/// Remembers shuffle files' indexes, since every reader of a wide exchange needs each one for a sliver of its file.
/// Thread-safe.
class IndexCache {
 public:
  explicit IndexCache(uint64_t capacityBytes) : capacity_(capacityBytes) {}

  /// Where those partitions lie in the file as it is now. Throws CorruptData.
  std::vector<Extent> extents(ObjectReader& file, const AttemptId& id, IndexRange partitions);
  uint64_t heldBytes();

 private:
  struct Cached {
    std::string path;
    std::string version;
    ShuffleIndex index;

    bool describes(ObjectReader& file) const;
    uint64_t memoryBytes() const;
  };

  std::shared_ptr<const Cached> find(uint64_t key);
  void keep(uint64_t key, std::shared_ptr<const Cached> cached);

  const uint64_t capacity_;
  std::mutex mutex_;
  /// By the hash of the path, so that a random number picks an entry.
  std::map<uint64_t, std::shared_ptr<const Cached>> entries_;
  uint64_t heldBytes_ = 0;
  std::mt19937_64 random_{std::random_device{}()};
};

}  // namespace bobbin
