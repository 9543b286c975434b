#pragma once

#include "duckdb/common/virtual_file_system.hpp"
#include "engine/job_file_system.h"

namespace bobbin {

/// What DuckDB opens every file through. It takes over the reading of compressed files, since DuckDB's own neither
/// checks checksums nor notices that a file is cut short. Thread-safe.
class RootFileSystem : public duckdb::VirtualFileSystem {
 public:
  RootFileSystem(unique_ptr<duckdb::FileSystem> spill, unique_ptr<JobFileSystem> files);

  static JobFileSystem& filesOf(ClientContext& context);

 protected:
  unique_ptr<duckdb::FileHandle> OpenFileExtended(const duckdb::OpenFileInfo& file, duckdb::FileOpenFlags flags,
                                                  optional_ptr<duckdb::FileOpener> opener) override;

 private:
  JobFileSystem& files_;
  const unique_ptr<duckdb::FileSystem> decompressor_;
};

}  // namespace bobbin
