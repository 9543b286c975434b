#pragma once

#include "planner/lake/session.h"
#include "planner/row_changes.h"

namespace bobbin::lake {

/// Changes a table of `lake` by writing anew each file that holds a changed row.
class Target : public ChangeTarget {
 public:
  Target(PlanRunner& runner, duckdb::TableCatalogEntry& table);

  void prepareScan(duckdb::Binder&, Plan&, RowIds) override {}
  shared_ptr<StoredBlock> store(Bound rows) override { return runner_.run(std::move(rows)); }
  void apply(const std::vector<RowChange>& changes) override;

  std::optional<uint64_t> append(Bound& rows) override;
  std::optional<uint64_t> removeUnread(LogicalGet& scan, const Exprs& conditions) override;
  void narrowScan(const shared_ptr<duckdb::Binder>& binder, LogicalGet& scan,
                  duckdb::LogicalComparisonJoin& join) override;

 private:
  /// A condition on `column` that holds wherever it equals a value of `key`, which is SQL over `rows`.
  Expr rangesOf(const Expression& column, const string& key, const string& rows);

  PlanRunner& runner_;
  Session& lake_;
  const iceberg::Name name_;
};

}  // namespace bobbin::lake
