#include "storage/storages.h"

#include <dlfcn.h>

#include "common/process/process.h"
#include "storage/s3_storage.h"

namespace bobbin {
namespace {

/// The AWS SDK is a dozen shared libraries. As a plug-in it slows the start of only those processes that use S3.
std::unique_ptr<S3Client> loadS3(const S3Settings& settings) {
  const fs::path programs = fs::path(selfPath()).parent_path();
  std::string problems;
  // In a release, then in the build tree from the program's and the tests' folders.
  for (const char* folder : {"../lib", "../storage"}) {
    if (void* plugin = dlopen((programs / folder / "libbobbin_s3.so").c_str(), RTLD_NOW)) {
      using Factory = S3Client* (*)(const S3Settings*);
      return std::unique_ptr<S3Client>(reinterpret_cast<Factory>(dlsym(plugin, "bobbinOpenS3Client"))(&settings));
    }
    problems += std::string("\n") + dlerror();
  }
  throw Error(ErrorKind::User, "cannot load S3 support:" + problems);
}

}  // namespace

Storages::Storages(S3Settings s3) : settings_(std::move(s3)) {}

Storages::Storages(std::unique_ptr<S3Client> client) : client_(std::move(client)) {}

Storages::~Storages() = default;

Storage& Storages::of(std::string_view path) {
  if (!isS3Path(path)) return local_;
  S3Client& client = s3Client();
  const std::lock_guard lock(mutex_);
  if (!s3_) s3_ = std::make_unique<S3Storage>(client);
  return *s3_;
}

S3Client& Storages::s3Client() {
  const std::lock_guard lock(mutex_);
  if (!client_) client_ = loadS3(settings_);
  return *client_;
}

}  // namespace bobbin
