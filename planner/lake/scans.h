#pragma once

#include "planner/lake/file_list.h"
#include "planner/lake/transaction.h"
#include "planner/table_scans.h"

namespace bobbin::lake {

/// What the binder's scan of an Iceberg table stands for.
struct TableRows : duckdb::TableFunctionData {
  static constexpr const char* kScan = "bobbin_lake_scan";

  /// Null for any other operator.
  static TableRows* of(LogicalOperator& op);

  shared_ptr<const iceberg::TableState> state;
  shared_ptr<const iceberg::TableFiles> files;
  /// Set where these are the table's present rows, which its transaction is to answer for having read.
  std::optional<iceberg::Name> name;
  optional_ptr<duckdb::TableCatalogEntry> entry;
  /// The statement needs no row that fails this.
  iceberg::Predicate wanted;
};

/// Makes plans read Iceberg tables, as scans of their Parquet files less their deletes. For one thread.
class Scans {
 public:
  /// A rowid is its file's number, shifted by this, and its place in that file.
  static constexpr int kPositionBits = 40;

  /// `transaction` is null where there is no `lake`.
  Scans(ClientContext& context, Transaction* transaction);

  /// Call it before optimising.
  void redirect(TableScans& scans, duckdb::Binder& binder, Plan& plan, Cluster& cluster);
  /// SQL for a FROM clause that has the columns c0, c1 and so on, and `id`, of the live rows of those files, or of all.
  string rowsOf(const TableRows& rows, std::optional<std::vector<iceberg::DataFile>> only = std::nullopt);
  const iceberg::DataFile& fileNumbered(int64_t number) const { return numbered_.at(number); }
  /// Between statements.
  void forget();

 private:
  struct Lent;

  string lend(const TableRows& rows, std::vector<iceberg::Field> fields, decltype(FileSource::find) find);
  string deleteJoins(const TableRows& rows, std::vector<iceberg::Field>& fields);

  Transaction* const transaction_;
  const shared_ptr<Lent> lent_;
  std::vector<iceberg::DataFile> numbered_;
  std::map<string, int64_t> numbers_;
};

}  // namespace bobbin::lake
