#include "storage/storages.h"

#include <dlfcn.h>

#include "common/process/process.h"

namespace bobbin {
namespace {

/// The AWS SDK is a dozen shared libraries. As a plug-in it slows the start of only those processes that use S3.
std::unique_ptr<Storage> loadS3(const S3Settings& settings) {
  const fs::path programs = fs::path(selfPath()).parent_path();
  std::string problems;
  // In a release, then in the build tree from the program's and the tests' folders.
  for (const char* folder : {"../lib", "../storage"}) {
    if (void* plugin = dlopen((programs / folder / "libbobbin_s3.so").c_str(), RTLD_NOW)) {
      using Factory = Storage* (*)(const S3Settings*);
      return std::unique_ptr<Storage>(reinterpret_cast<Factory>(dlsym(plugin, "bobbinOpenS3"))(&settings));
    }
    problems += std::string("\n") + dlerror();
  }
  throw Error(ErrorKind::User, "cannot load S3 support:" + problems);
}

}  // namespace

Storage& Storages::of(std::string_view path) {
  if (!isS3Path(path)) return local_;
  const std::lock_guard lock(mutex_);
  if (!s3_) s3_ = loadS3(settings_);
  return *s3_;
}

}  // namespace bobbin
