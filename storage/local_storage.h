#pragma once

#include "storage/storage.h"

namespace bobbin {

/// Files in a directory of this machine, or of a file system that it mounts. Thread-safe.
class LocalStorage : public Storage {
 public:
  std::unique_ptr<ObjectReader> open(const std::string& path) override;
  std::unique_ptr<ObjectWriter> create(const std::string& path) override;
  std::vector<ObjectInfo> list(const std::string& directory, const std::string& prefix) override;
  void makeDirectory(const std::string& path) override;
  void makeSubdirectory(const std::string& path) override;
  void removeDirectory(const std::string& path) override;
  std::unique_ptr<ObjectWriter> stage(const std::string& staged, const std::string& destination) override;
};

}  // namespace bobbin
