#pragma once

#include "engine/lake/field_ids.h"
#include "tables/iceberg/changes.h"

namespace bobbin::lake {

/// The columns that every file has after the table's own, with one value for all its rows.
constexpr std::array kFileColumns = {"file_number", "file_sequence", "file_location", "file_partition"};

/// What a scan reads, before any filter has narrowed it.
struct FileSource {
  shared_ptr<const iceberg::TableState> table;
  /// Named c0, c1 and so on.
  std::vector<iceberg::Field> fields;
  /// Gives the files that may match.
  std::function<std::vector<iceberg::DataFile>(const iceberg::Predicate&)> find;
  /// For `file_number`.
  std::function<int64_t(const iceberg::DataFile&)> numberOf;
};

/// It reads no manifest until it is asked for a file, by when the optimiser has given it its filters.
shared_ptr<ListedFiles> listFiles(shared_ptr<const FileSource> source);

/// Files of one partition, of one spec, have the same.
string partitionNameOf(const iceberg::DataFile& file);

}  // namespace bobbin::lake
