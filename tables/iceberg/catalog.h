#pragma once

#include "protocol/lake_settings.h"
#include "tables/iceberg/changes.h"

namespace bobbin::iceberg {

/// The schema that is always there.
constexpr const char* kMainSchema = "main";

struct StoredTable {
  std::string metadataLocation;
  Metadata metadata;
};

struct TableSwap {
  const TableChange& change;
  /// What the catalog must still have. For a new table, its empty metadata and no location.
  StoredTable before;
  /// None leaves its metadata as it is.
  Json updates = Json::array();
};

/// The names of a warehouse's tables, and which metadata each has now. Calls block. An `Error` means that the catalog
/// has refused and nothing has changed; after any other exception that is not known. For one thread.
class Catalog {
 public:
  virtual ~Catalog() = default;

  virtual std::vector<std::string> schemas() = 0;
  /// Of all tables at one moment; none if the catalog cannot tell that.
  virtual std::optional<std::vector<Pointer>> pointers() { return std::nullopt; }
  virtual std::vector<std::string> tables(const std::string& schema) = 0;
  virtual std::vector<std::string> views(const std::string& schema) = 0;
  virtual std::optional<StoredTable> load(const Name& name) = 0;
  virtual std::optional<View> loadView(const Name& name) = 0;
  /// The metadata of a table that a swap may then make.
  virtual Metadata draftTable(const Name& name, const Type& schema, int32_t lastFieldId) = 0;

  /// Does all of `changes` at once. False if someone else came first, and nothing has changed. It may use up the
  /// metadata of a table that neither goes nor loses snapshots.
  virtual bool swapIn(const Changes& changes, std::vector<TableSwap>& tables) = 0;
  /// Whether a swap of them has taken effect.
  virtual bool hasCommitted(const Changes& changes) = 0;
};

/// It connects when it is first used. `files` must outlive it.
std::unique_ptr<Catalog> openCatalog(const LakeSettings& settings, const TableFiles& files);
std::unique_ptr<Catalog> openSqlCatalog(const LakeSettings& settings, const TableFiles& files);
std::unique_ptr<Catalog> openRestCatalog(const LakeSettings& settings, const TableFiles& files);

/// A name as one part of a path, which no other name gives.
std::string directoryNameOf(const std::string& name);

template <typename... Arguments>
[[noreturn]] void conflict(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(ErrorKind::Conflict,
              fmt::format(format, std::forward<Arguments>(arguments)...) + "; nothing of this transaction was written");
}

}  // namespace bobbin::iceberg
