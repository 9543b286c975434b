#pragma once

#include <mutex>

#include "protocol/cluster.h"
#include "storage/local_storage.h"

namespace bobbin {

class S3Client;

/// Picks the storage for a path. Thread-safe.
class Storages {
 public:
  /// Loads the S3 plug-in when it is first needed.
  explicit Storages(S3Settings s3 = {});
  /// Reaches S3 through `client` in place of the plug-in.
  explicit Storages(std::unique_ptr<S3Client> client);
  ~Storages();

  Storage& of(std::string_view path);
  /// For what a `Storage` cannot say, such as completing an upload.
  S3Client& s3Client();

 private:
  const S3Settings settings_;
  LocalStorage local_;
  std::mutex mutex_;
  std::unique_ptr<S3Client> client_;
  std::unique_ptr<Storage> s3_;
};

}  // namespace bobbin
