#include "planner/lake/target.h"

#include "common/text.h"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "planner/lake/data_writer.h"
#include "planner/lake/duck_catalog.h"
#include "planner/lake/predicates.h"
#include "planner/sql_text.h"

namespace bobbin::lake {
namespace {

PredicateMaker predicateMakerFor(ClientContext& context, LogicalGet& scan) {
  return {context, [&scan](ColumnBinding binding) -> const iceberg::Field* {
            if (binding.table_index != scan.table_index) return nullptr;
            const duckdb::ColumnIndex& column = scan.GetColumnIds()[binding.column_index];
            return column.IsVirtualColumn() ? nullptr
                                            : &TableRows::of(scan)->state->schema.fields.at(column.GetPrimaryIndex());
          }};
}

/// Whether the plan can be run by itself, and a projection can then stand for it.
bool canBeStored(LogicalOperator& source) {
  const vector<ColumnBinding> bindings = source.GetColumnBindings();
  return !bindings.empty() &&
         bindings == LogicalOperator::GenerateColumnBindings(bindings[0].table_index, bindings.size()) &&
         !anyOperator(source, [](LogicalOperator& op) { return op.type == Op::LOGICAL_CTE_REF; });
}

}  // namespace

Target::Target(PlanRunner& runner, duckdb::TableCatalogEntry& table)
    : runner_(runner), lake_(runner.session().lake), name_(nameOf(table)) {
  lake_.transaction().write(name_);
  runner_.cluster().expectWork();
}

std::optional<uint64_t> Target::append(Bound& rows) { return writeRows(runner_, name_, std::move(rows)); }

std::optional<uint64_t> Target::removeUnread(LogicalGet& scan, const Exprs& conditions) {
  const TableRows& rows = *TableRows::of(scan);
  PredicateMaker maker = predicateMakerFor(runner_.client(), scan);
  const iceberg::Predicate predicate = maker.of(conditions);
  if (!maker.isExact()) return std::nullopt;
  // With deletes only a scan can count the rows.
  if (runner_.session().client && !rows.state->deleteFiles(*rows.files).empty()) return std::nullopt;
  const std::vector<iceberg::DataFile> files = rows.state->dataFiles(*rows.files, predicate);
  const iceberg::Pruner pruner(rows.state->metadata, predicate);
  uint64_t count = 0;
  for (const iceberg::DataFile& file : files) {
    if (!pruner.allRowsMatch(file)) return std::nullopt;
    count += file.rows;
  }
  iceberg::TableChange& table = lake_.transaction().write(name_);
  table.noteRead(predicate);
  removeFiles(table, files);
  return count;
}

Expr Target::rangesOf(const Expression& column, const string& key, const string& rows) {
  constexpr size_t kMostRanges = 128;
  const auto rangesBy = [&](const string& group) {
    return runner_.fetch(
        runner_.bind(fmt::format("SELECT min({0}), max({0}) FROM {1} WHERE {0} IS NOT NULL GROUP BY {2} LIMIT {3}", key,
                                 rows, group, kMostRanges + 1)));
  };
  const LogicalType& type = column.return_type;
  const bool isTime = type == LogicalType::TIMESTAMP || type == LogicalType::TIMESTAMP_TZ;
  const string number = isTime ? fmt::format("coalesce(epoch_us({}), 0)::HUGEINT", key) : key + "::HUGEINT";
  vector<vector<Value>> ranges;
  if (isTime || type == LogicalType::INTEGER || type == LogicalType::BIGINT) {
    ranges = rangesBy(
        fmt::format("{0} // (SELECT (max({0}) - min({0})) // {1} + 1 FROM {2})", number, kMostRanges - 2, rows));
  } else {
    ranges = rangesBy(key);
  }
  if (ranges.size() > kMostRanges) ranges = rangesBy(key + " IS NULL");
  auto any = make_uniq<duckdb::BoundConjunctionExpression>(ExpressionType::CONJUNCTION_OR);
  for (const vector<Value>& range : ranges)
    any->children.push_back(make_uniq<duckdb::BoundBetweenExpression>(column.Copy(), constantOf(range[0]),
                                                                      constantOf(range[1]), true, true));
  return any;
}

void Target::narrowScan(const shared_ptr<duckdb::Binder>& binder, LogicalGet& scan,
                        duckdb::LogicalComparisonJoin& join) {
  const bool isLeft = join.children[0].get() == &scan;
  Plan& source = join.children[isLeft ? 1 : 0];
  const bool needsUnmatched =
      isLeft ? duckdb::IsLeftOuterJoin(join.join_type) : duckdb::IsRightOuterJoin(join.join_type);
  if (needsUnmatched || runner_.cluster().isDryRun() || !canBeStored(*source)) return;
  Exprs stored = columnsOf(*source);
  const size_t width = stored.size();
  std::vector<const Expression*> columns;
  for (const duckdb::JoinCondition& condition : join.conditions) {
    const Expression& column = isLeft ? *condition.left : *condition.right;
    const Expression& key = isLeft ? *condition.right : *condition.left;
    const bool isPlain =
        column.type == ExpressionType::BOUND_COLUMN_REF || column.type == ExpressionType::OPERATOR_CAST;
    if (condition.comparison != ExpressionType::COMPARE_EQUAL || !isPlain || key.return_type.IsNested() ||
        key.IsVolatile())
      continue;
    columns.push_back(&column);
    stored.push_back(key.Copy());
  }
  if (columns.empty()) return;

  const idx_t sourceIndex = source->GetColumnBindings()[0].table_index;
  Bound bound{binder, std::move(source)};
  bound.project(std::move(stored), {});
  const auto block = runner_.run(std::move(bound));
  TableScans& scans = runner_.session().scans;
  const string rows = scans.lend({{block}, block->types});
  source = scans.bindPart(*binder, fmt::format("SELECT {} FROM {}", bobbin::join(numberedNames(width), ", "), rows));
  source->Cast<duckdb::LogicalProjection>().table_index = sourceIndex;
  Exprs conditions;
  for (const Expression* column : columns)
    conditions.push_back(rangesOf(*column, fmt::format("c{}", width + conditions.size()), rows));
  TableRows::of(scan)->wanted = predicateMakerFor(runner_.client(), scan).of(conditions);
}

void Target::apply(const std::vector<RowChange>& changes) {
  const TableRows table = presentRows(lake_.transaction(), name_);
  const size_t width = table.state->schema.fields.size();
  const string columns = join(numberedNames(width), ", ");
  const bool isDry = runner_.cluster().isDryRun();
  std::vector<string> parts;
  std::vector<string> ids;
  std::vector<string> updated;
  for (const auto& [kind, block] : changes) {
    if (block->output.value().rows == 0 && !isDry) continue;
    const string rows = runner_.session().scans.lend({{block}, block->types});
    if (kind == RowChange::Kind::Insert) {
      parts.push_back("FROM " + rows);
      continue;
    }
    ids.push_back(fmt::format("SELECT c{} AS id FROM {}", width, rows));
    if (kind != RowChange::Kind::Delete) updated.push_back("FROM " + rows);
  }
  const string gone = join(ids, " UNION ALL ");
  std::vector<iceberg::DataFile> touched;
  std::vector<iceberg::DataFile> partlyKept;
  bool repeatsRows = false;
  const string byFile = fmt::format("SELECT id >> {}, count(DISTINCT id), count(*) FROM ({}) GROUP BY 1 ORDER BY 1",
                                    Scans::kPositionBits, gone);
  for (const vector<Value>& file : ids.empty() ? vector<vector<Value>>() : runner_.fetch(runner_.bind(byFile))) {
    touched.push_back(lake_.scans().fileNumbered(file[0].GetValue<int64_t>()));
    if (file[1].GetValue<int64_t>() < touched.back().rows) partlyKept.push_back(touched.back());
    repeatsRows = repeatsRows || file[1] != file[2];
  }
  if (!partlyKept.empty())
    parts.push_back(fmt::format("SELECT {} FROM {} ANTI JOIN ({}) USING (id)", columns,
                                lake_.scans().rowsOf(table, partlyKept), gone));
  if (!updated.empty())
    parts.push_back(fmt::format("SELECT {} {} FROM ({})", repeatsRows ? fmt::format("DISTINCT ON (c{})", width) : "",
                                columns, join(updated, " UNION ALL ")));
  if (!parts.empty()) writeRows(runner_, name_, runner_.bind(join(parts, " UNION ALL ")));
  removeFiles(lake_.transaction().write(name_), touched);
}

}  // namespace bobbin::lake
