#pragma once

#include "storage/s3_client.h"

namespace bobbin {

class S3Prefetcher;

/// Objects on S3, where a directory is only a prefix. Thread-safe.
class S3Storage : public Storage {
 public:
  explicit S3Storage(S3Client& client);
  ~S3Storage() override;

  std::unique_ptr<ObjectReader> open(const std::string& path) override;
  std::unique_ptr<ObjectReader> reopen(const ObjectInfo& seen) override;
  std::unique_ptr<ObjectWriter> create(const std::string& path) override;
  std::vector<ObjectInfo> list(const std::string& directory, const std::string& prefix) override;
  void makeDirectory(const std::string&) override {}
  void makeSubdirectory(const std::string&) override {}
  void removeDirectory(const std::string& path) override;
  /// Leaves an `S3Receipt` at `staged`.
  std::unique_ptr<ObjectWriter> stage(const std::string& staged, const std::string& destination) override;

 private:
  S3Client& client_;
  const std::unique_ptr<S3Prefetcher> prefetcher_;
};

}  // namespace bobbin
