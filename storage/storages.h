#pragma once

#include <mutex>

#include "storage/local_storage.h"

namespace bobbin {

/// Picks the storage for a path. Thread-safe.
class Storages {
 public:
  explicit Storages(S3Settings s3 = {}) : settings_(std::move(s3)) {}

  Storage& of(std::string_view path);

 private:
  const S3Settings settings_;
  LocalStorage local_;
  std::mutex mutex_;
  std::unique_ptr<Storage> s3_;
};

}  // namespace bobbin
