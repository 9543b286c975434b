#pragma once

#include "engine/duck.h"
#include "protocol/cluster.h"
#include "tables/iceberg/catalog.h"

namespace bobbin::lake {

constexpr const char* kCatalogName = "lake";

/// A session's view of `lake`: the catalog as its transaction first saw it, with that one's own changes, as far as its
/// user may see. Names are looked up in any case. Calls throw an `Error`. For one thread.
class Transaction {
 public:
  Transaction(const ClusterSettings& cluster, const LakeSettings& settings);

  /// Goes on from what `Changes::pack` gave, and forgets what it has looked up.
  void resume(std::string_view packed);
  /// Without the tables that were only looked at.
  iceberg::Changes changesSoFar() const;
  iceberg::Changes& changes() { return changes_; }

  std::vector<string> schemas();
  std::optional<string> findSchema(const string& name);
  std::vector<string> tables(const string& schema);
  std::vector<string> views(const string& schema);
  /// Null if there is none. It lasts until the next look-up.
  iceberg::TableChange* findTable(const iceberg::Name& name);
  std::optional<std::pair<iceberg::Name, iceberg::View>> findView(const iceberg::Name& name);
  /// Of a table that it has found, and with all of its snapshots.
  iceberg::StoredTable withHistory(const iceberg::Name& name);

  /// A table that it has found, to be changed.
  iceberg::TableChange& write(const iceberg::Name& name);
  void createTable(const iceberg::Name& name, iceberg::Type schema);
  /// None drops it.
  void putView(const iceberg::Name& name, std::optional<iceberg::View> view);

  bool mayRead(const string& schema) const;
  void requireRead(const string& schema) const;
  void requireWrite(const string& schema) const;

  const iceberg::TableFiles& files() const { return files_; }
  Storages& storages() { return storages_; }

  /// Whether it is a READ ONLY transaction.
  bool isReadOnly = false;

 private:
  const std::optional<std::vector<iceberg::Pointer>>& pointers();
  std::optional<iceberg::StoredTable> load(const iceberg::Name& name, bool needsHistory);

  const PathGrants grants_;
  /// Apart from the session's, whose secrets could send its requests anywhere.
  Storages storages_;
  const iceberg::TableFiles files_{storages_};
  const std::unique_ptr<iceberg::Catalog> catalog_;
  iceberg::Changes changes_;
  std::optional<std::vector<string>> schemas_;
  std::map<string, std::vector<string>> tables_;
  std::map<string, std::vector<string>> views_;
};

}  // namespace bobbin::lake
