#include "exchange/index_cache.h"

namespace bobbin {

bool IndexCache::Cached::describes(ObjectReader& file) const {
  if (file.info().path != path || file.info().version != version) return false;
  // S3's version follows the content. A file's is its size and time, which a replacement can share.
  return isS3Path(path) || ShuffleIndex::readSeal(file) == index.seal();
}

uint64_t IndexCache::Cached::memoryBytes() const {
  constexpr uint64_t kBookkeeping = 256;
  return kBookkeeping + path.size() + version.size() + index.entryBytes();
}

std::vector<Extent> IndexCache::extents(ObjectReader& file, const AttemptId& id, IndexRange partitions) {
  const ObjectInfo& info = file.info();
  const uint64_t key = checksum(info.path);
  if (const auto cached = find(key); cached && cached->describes(file)) return cached->index.extents(partitions);

  ShuffleIndex index = ShuffleIndex::read(file, id);
  std::vector<Extent> found = index.extents(partitions);
  // An index that is smaller than the data it leads to is cheap to read again.
  if (index.entryBytes() > totalSize(found)) {
    keep(key, std::make_shared<const Cached>(info.path, info.version, std::move(index)));
  }
  return found;
}

uint64_t IndexCache::heldBytes() {
  const std::lock_guard lock(mutex_);
  return heldBytes_;
}

std::shared_ptr<const IndexCache::Cached> IndexCache::find(uint64_t key) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : found->second;
}

void IndexCache::keep(uint64_t key, std::shared_ptr<const Cached> cached) {
  const uint64_t bytes = cached->memoryBytes();
  if (bytes > capacity_) return;
  const std::lock_guard lock(mutex_);
  if (const auto stale = entries_.extract(key)) heldBytes_ -= stale.mapped()->memoryBytes();
  // Readers go through the files in a cycle, so dropping the least recently used would drop the next one needed.
  while (heldBytes_ + bytes > capacity_) {
    auto victim = entries_.lower_bound(random_());
    if (victim == entries_.end()) victim = entries_.begin();
    heldBytes_ -= victim->second->memoryBytes();
    entries_.erase(victim);
  }
  heldBytes_ += bytes;
  entries_.emplace(key, std::move(cached));
}

}  // namespace bobbin
