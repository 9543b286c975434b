#pragma once

#include "duckdb/planner/operator/logical_copy_to_file.hpp"
#include "engine/duck.h"
#include "storage/storage.h"

namespace bobbin {

/// DuckDB names a folder `k=NULL` both for NULL and for that text. This gives NULL the name that other engines know,
/// and escapes a text that spells either name. Thread-safe.
class PartitionFolders {
 public:
  /// Changes `copy` so that the names it makes tell NULL from text.
  PartitionFolders(ClientContext& context, duckdb::LogicalCopyToFile& copy, Storage& storage, string target);

  /// The name in the target for a file that the COPY calls `name`.
  string rename(const string& name) const;

 private:
  string spell(const string& name, std::string_view null) const;
  bool exists(const string& name) const;

  Storage& storage_;
  const string target_;
  const size_t depth_;
  const bool keepsOldFolders_;
  string nullName_;
};

}  // namespace bobbin
