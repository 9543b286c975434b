#pragma once

#include "storage/storage.h"

namespace bobbin {

class LocalStorage : public Storage {
 public:
  std::unique_ptr<ObjectReader> open(const std::string& path) override;
  std::unique_ptr<ObjectWriter> create(const std::string& path) override;
  std::vector<ObjectInfo> list(const std::string& directory, const std::string& prefix) override;
  void makeDirectory(const std::string& path) override;
  void removeDirectory(const std::string& path) override;
  std::unique_ptr<ObjectWriter> stage(const std::string& staged, const std::string& destination) override;
  /// Defined in local_commit.cc.
  void publish(const CommitSpec& commit) override;
  void discardStaging(const std::string& staging) override;
};

}  // namespace bobbin
