#pragma once

#include <span>

#include "tables/iceberg/metadata.h"

namespace bobbin::iceberg {

/// What stands for a count or a number that is not known.
constexpr int64_t kUnknown = -1;

struct ColumnStats {
  int32_t field = 0;
  int64_t bytes = kUnknown;
  int64_t values = kUnknown;
  int64_t nulls = kUnknown;
  int64_t nans = kUnknown;
  std::optional<std::string> lower;
  std::optional<std::string> upper;
};

/// A manifest's entry.
struct DataFile {
  enum class Content : uint8_t { Rows, PositionDeletes, EqualityDeletes };
  enum class Status : uint8_t { Existing, Added, Deleted };

  std::string location;
  std::string format = "PARQUET";
  Content content = Content::Rows;
  int32_t specId = 0;
  std::vector<Datum> partition;
  int64_t rows = 0;
  int64_t bytes = 0;
  std::vector<ColumnStats> stats;
  std::vector<int64_t> splits;
  std::vector<int64_t> equalityIds;

  Status status = Status::Added;
  int64_t snapshotId = kUnknown;
  /// Later than all, until it is committed.
  int64_t sequence = INT64_MAX;
  int64_t fileSequence = INT64_MAX;
};

/// Of one field, over a manifest's partitions.
struct PartitionSummary {
  bool hasNull = false;
  bool mayHaveNan = true;
  std::optional<std::string> lower;
  std::optional<std::string> upper;
};

/// A manifest list's entry.
struct Manifest {
  std::string location;
  int64_t bytes = kUnknown;
  int32_t specId = 0;
  bool holdsDeletes = false;
  int64_t sequence = 0;
  int64_t leastSequence = 0;
  int64_t snapshotId = 0;
  /// By status.
  std::array<int64_t, 3> files{kUnknown, kUnknown, kUnknown};
  std::array<int64_t, 3> rows{kUnknown, kUnknown, kUnknown};
  std::vector<PartitionSummary> partitions;

  int64_t liveFiles() const { return files[0] < 0 || files[1] < 0 ? kUnknown : files[0] + files[1]; }
};

std::vector<Manifest> readManifestList(const TableFiles& files, const Snapshot& snapshot);
/// Its entries that are not deleted, and whose partition `isWanted`, if that is given.
std::vector<DataFile> readManifest(const TableFiles& files, const Manifest& manifest,
                                   const std::function<bool(const std::vector<Datum>&)>& isWanted = nullptr);

/// These write format 2, for the snapshot that is being made. The entries are of one spec, and all rows or all deletes.
Manifest writeManifest(const TableFiles& files, const Metadata& table, const Snapshot& snapshot,
                       std::span<const DataFile> entries);
void writeManifestList(const TableFiles& files, const Snapshot& snapshot, const std::vector<Manifest>& manifests);

}  // namespace bobbin::iceberg
