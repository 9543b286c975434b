#pragma once

#include <memory>
#include <optional>
#include <span>

#include "storage/storage.h"

namespace Aws::S3 {
class S3Client;
}

namespace bobbin {

/// The S3 requests that Bobbin makes, on `s3://` paths. Each is retried through throttling and cut connections.
/// Thread-safe.
class S3Client {
 public:
  struct Part {
    int number = 0;
    std::string etag;
  };

  explicit S3Client(const S3Settings& settings);
  ~S3Client();

  std::optional<ObjectInfo> head(const std::string& path);
  /// Throws if the object is no longer the version in `object`.
  void get(const ObjectInfo& object, std::span<char> buffer, uint64_t offset);
  void put(const std::string& path, std::string_view content);
  std::vector<ObjectInfo> list(const std::string& prefix);
  void remove(const std::string& path);

  std::string beginUpload(const std::string& path);
  Part uploadPart(const std::string& path, const std::string& upload, int number, std::string_view content);
  /// False if the upload is unknown, as it is once completed or aborted.
  bool completeUpload(const std::string& path, const std::string& upload, const std::vector<Part>& parts);
  void abortUpload(const std::string& path, const std::string& upload);
  /// Aborts the uploads to `path` that have no part yet, whoever began them.
  void abortEmptyUploads(const std::string& path);

 private:
  std::unique_ptr<Aws::S3::S3Client> client_;
};

}  // namespace bobbin
