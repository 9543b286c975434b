#pragma once

#include <deque>

#include "engine/block_plan.h"
#include "engine/job_file_system.h"
#include "parquet_reader.hpp"

namespace bobbin {

/// Keeps requests under way for what a task's scan will read next from S3. Thread-safe.
class S3ReadAhead {
 public:
  /// Asks at once for the first files' footers, or for the start of text files.
  S3ReadAhead(ClientContext& context, JobFileSystem& files, vector<Fragment> fragments, bool isParquet);

  void beforeFile(idx_t fragment);
  /// `reader` tells which columns and filters the scan has. The result is to be held while the group is read.
  Prefetch beforeRowGroup(duckdb::ParquetReader& reader, idx_t fragment, idx_t group);

 private:
  /// A fragment's index, and a row group of its file.
  using Place = std::pair<idx_t, idx_t>;

  struct Group {
    Place place;
    uint64_t bytes = 0;
    Prefetch columns;
  };

  void expectOpenings(idx_t firstFragment);
  /// False when there is no more to expect for now.
  bool expectNextGroup(duckdb::ParquetReader& reader);

  ClientContext& context_;
  JobFileSystem& files_;
  const vector<Fragment> fragments_;
  const bool isParquet_;
  std::mutex mutex_;
  /// By fragment: what opening its file reads.
  std::map<idx_t, Prefetch> openings_;
  idx_t nextOpening_ = 0;
  std::deque<Group> groups_;
  uint64_t groupBytes_ = 0;
  Place next_;
  /// That of the file at `next_`.
  unique_ptr<duckdb::ParquetReader> footer_;
};

}  // namespace bobbin
