#include "storage/s3_prefetcher.h"

#include "common/frame.h"
#include "common/units.h"

namespace bobbin {

class S3Prefetcher::Part {
 public:
  Part(ObjectInfo object, Extent extent) : extent(extent), object_(std::move(object)) {}

  /// Whoever comes first makes the request. After a failure, the next makes it again and so gets the error itself.
  std::string_view load(S3Client& client) {
    const std::lock_guard lock(mutex_);
    if (!bytes_) {
      Page bytes(extent.size);
      client.get(object_, bytes.span(), extent.offset);
      bytes_ = std::move(bytes);
    }
    return bytes_->view();
  }

  const Extent extent;

 private:
  const ObjectInfo object_;
  std::mutex mutex_;
  std::optional<Page> bytes_;
};

Prefetch S3Prefetcher::expect(const ObjectInfo& object, const std::vector<Extent>& extents) {
  // One connection carries well under a core's appetite, so long extents go over several.
  constexpr uint64_t kPartBytes = 4 * kMiB;
  auto held = std::make_shared<std::vector<std::shared_ptr<Part>>>();
  const std::lock_guard lock(mutex_);
  if (!requests_) requests_.emplace(client_.requestsAtOnce());
  std::erase_if(parts_, [](const auto& entry) { return entry.second.expired(); });
  for (const Extent& extent : extents) {
    const uint64_t end = std::min(extent.end(), object.size);
    for (uint64_t offset = extent.offset; offset < end; offset += kPartBytes) {
      const auto part = std::make_shared<Part>(object, Extent{offset, std::min(kPartBytes, end - offset)});
      held->push_back(part);
      parts_.emplace(Key{object.path, object.version, part->extent.end()}, part);
      inBackground(*requests_, [this, weak = std::weak_ptr(part)] {
        if (const std::shared_ptr<Part> wanted = weak.lock()) wanted->load(client_);
      });
    }
  }
  return held;
}

std::shared_ptr<S3Prefetcher::Part> S3Prefetcher::partAfter(const ObjectInfo& object, uint64_t offset) {
  const std::lock_guard lock(mutex_);
  const auto last = parts_.upper_bound({object.path, object.version, UINT64_MAX});
  for (auto entry = parts_.upper_bound({object.path, object.version, offset}); entry != last; ++entry) {
    if (std::shared_ptr<Part> part = entry->second.lock()) return part;
  }
  return nullptr;
}

void S3Prefetcher::read(const ObjectInfo& object, std::span<char> buffer, uint64_t offset) {
  while (!buffer.empty()) {
    const std::shared_ptr<Part> part = partAfter(object, offset);
    size_t count = buffer.size();
    if (part && part->extent.offset <= offset) {
      count = part->load(client_).copy(buffer.data(), count, offset - part->extent.offset);
    } else {
      if (part) count = std::min(count, part->extent.offset - offset);
      client_.get(object, buffer.first(count), offset);
    }
    buffer = buffer.subspan(count);
    offset += count;
  }
}

}  // namespace bobbin
