#include "planner/constant_query.h"

#include <set>

#include "common/units.h"
#include "duckdb/planner/expression/bound_aggregate_expression.hpp"
#include "duckdb/planner/expression/bound_constant_expression.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "duckdb/planner/expression/bound_unnest_expression.hpp"
#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "duckdb/planner/operator/logical_column_data_get.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_cte.hpp"
#include "duckdb/planner/operator/logical_cteref.hpp"
#include "duckdb/planner/operator/logical_expression_get.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "engine/compat/asof_nulls.h"
#include "engine/expressions.h"
#include "engine/result_pages.h"

namespace bobbin {
namespace {

constexpr uint64_t kLargestConstantResult = kMiB;
/// For the rows of any one operator, each taken to be as wide as the query's widest constant.
constexpr double kMostConstantWork = 64 * kMiB;
constexpr size_t kNarrowestRow = 64;
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

bool readsCatalog(const LogicalGet& get) {
  const string& name = get.function.name;
  return get.children.empty() &&
         (name.starts_with("duckdb_") || name.starts_with("pragma_") || name.starts_with("bobbin_pg_") ||
          name == "pg_timezone_names" || name == "icu_calendar_names");
}

bool makesSeries(const Expression& expression) {
  const std::string_view name = scalarFunctionOf(expression);
  return name == "range" || name == "generate_series" || name == "repeat";
}

/// Whether small arguments can make the call take much time or memory. The optimizer has folded those on constants.
bool mayBeCostly(const Expression& expression) {
  static const std::set<std::string_view> kCostly = {
      "array_resize", "bar",         "bitstring", "damerau_levenshtein",     "editdist3", "format", "jaro_similarity",
      "levenshtein",  "list_resize", "lpad",      "jaro_winkler_similarity", "printf",    "rpad"};
  const std::string_view name = scalarFunctionOf(expression);
  if (name.empty()) return false;
  return kCostly.contains(name) || expression.Cast<duckdb::BoundFunctionExpression>().function.bind_lambda;
}

/// The cut refuses it by name, and a query must not work only when it is small.
bool exportsState(const Expression& expression) {
  return expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_AGGREGATE &&
         expression.Cast<duckdb::BoundAggregateExpression>().function.name.starts_with("aggregate_state_export_");
}

const Value* constantIn(const Expression& expression) {
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_CONSTANT) return nullptr;
  return &expression.Cast<duckdb::BoundConstantExpression>().value;
}

double lengthOf(const Value* list) {
  if (!list || list->type().id() != LogicalTypeId::LIST) return kUnbounded;
  return list->IsNull() ? 0 : static_cast<double>(duckdb::ListValue::GetChildren(*list).size());
}

size_t widthOf(const Value& value) {
  if (value.IsNull()) return 0;
  if (value.type().InternalType() == duckdb::PhysicalType::VARCHAR) return duckdb::StringValue::Get(value).size();
  return value.type().IsNested() ? value.ToString().size() : 0;
}

size_t widestConstantIn(Plan& plan) {
  size_t widest = kNarrowestRow;
  forEachOperator(plan, [&](Plan& op) {
    anyExpression(*op, [&](const Expression& expression) {
      if (const Value* value = constantIn(expression)) widest = std::max(widest, widthOf(*value));
      return false;
    });
  });
  return widest;
}

/// The most rows that any operator of a plan can handle. These are bounds, where DuckDB has only estimates.
class RowBound {
 public:
  explicit RowBound(LogicalOperator& plan) { visit(plan); }

  double most() const { return most_; }

 private:
  double visit(LogicalOperator& op) {
    const double rows = std::max(1.0, rowsOf(op));
    // Each row's frame may hold all the others.
    most_ = std::max(most_, op.type == Op::LOGICAL_WINDOW ? rows * rows : rows);
    return rows;
  }

  double rowsOf(LogicalOperator& op) {
    switch (op.type) {
      case Op::LOGICAL_DUMMY_SCAN:
      case Op::LOGICAL_EMPTY_RESULT:
        return 1;
      case Op::LOGICAL_CHUNK_GET:
        return static_cast<double>(op.Cast<duckdb::LogicalColumnDataGet>().collection->Count());
      case Op::LOGICAL_GET:
        return op.children.empty() ? lengthOf(&op.Cast<LogicalGet>().parameters.at(0)) : kUnbounded;
      case Op::LOGICAL_EXPRESSION_GET:
        return visit(*op.children[0]) * static_cast<double>(op.Cast<duckdb::LogicalExpressionGet>().expressions.size());
      case Op::LOGICAL_UNNEST:
        return visit(*op.children[0]) * longestListOf(op);
      case Op::LOGICAL_AGGREGATE_AND_GROUP_BY:
        return groupsOf(op.Cast<duckdb::LogicalAggregate>());
      case Op::LOGICAL_PROJECTION:
      case Op::LOGICAL_FILTER:
      case Op::LOGICAL_WINDOW:
      case Op::LOGICAL_LIMIT:
      case Op::LOGICAL_ORDER_BY:
      case Op::LOGICAL_TOP_N:
      case Op::LOGICAL_DISTINCT:
      case Op::LOGICAL_SAMPLE:
      case Op::LOGICAL_PIVOT:
        return visit(*op.children[0]);
      case Op::LOGICAL_UNION:
      case Op::LOGICAL_EXCEPT:
      case Op::LOGICAL_INTERSECT:
      case Op::LOGICAL_POSITIONAL_JOIN:
        return visit(*op.children[0]) + visit(*op.children[1]);
      case Op::LOGICAL_COMPARISON_JOIN:
      case Op::LOGICAL_ANY_JOIN:
      case Op::LOGICAL_ASOF_JOIN:
      case Op::LOGICAL_CROSS_PRODUCT:
        return visit(*op.children[0]) * visit(*op.children[1]);
      case Op::LOGICAL_DELIM_JOIN:
        return pairsOfDelimJoin(op.Cast<duckdb::LogicalComparisonJoin>());
      case Op::LOGICAL_DELIM_GET:
        return delimRows_;
      case Op::LOGICAL_MATERIALIZED_CTE:
        cteRows_[op.Cast<duckdb::LogicalCTE>().table_index] = visit(*op.children[0]);
        return visit(*op.children[1]);
      case Op::LOGICAL_CTE_REF:
        return cteRows_.at(op.Cast<duckdb::LogicalCTERef>().cte_index);
      default:
        return kUnbounded;
    }
  }

  static double longestListOf(LogicalOperator& unnest) {
    double longest = 1;
    for (const Expr& call : unnest.expressions)
      longest = std::max(longest, lengthOf(constantIn(*call->Cast<duckdb::BoundUnnestExpression>().child)));
    return longest;
  }

  double groupsOf(duckdb::LogicalAggregate& aggregate) {
    const double rows = visit(*aggregate.children[0]);
    if (aggregate.groups.empty()) return 1;
    return rows * static_cast<double>(std::max<size_t>(1, aggregate.grouping_sets.size()));
  }

  double pairsOfDelimJoin(duckdb::LogicalComparisonJoin& join) {
    const double source = visit(*join.children[join.delim_flipped ? 1 : 0]);
    const double outer = std::exchange(delimRows_, source);
    const double other = visit(*join.children[join.delim_flipped ? 0 : 1]);
    delimRows_ = outer;
    return source * other;
  }

  double most_ = 0;
  double delimRows_ = kUnbounded;
  std::map<idx_t, double> cteRows_;
};

}  // namespace

std::optional<LocalQuery> localKindOf(LogicalOperator& unoptimised, bool isFromClient) {
  const bool isLookUp = isFromClient && anyOperator(unoptimised, [](LogicalOperator& op) {
                          return op.type == Op::LOGICAL_GET && readsCatalog(op.Cast<LogicalGet>());
                        });
  const bool readsMore = anyOperator(unoptimised, [&](LogicalOperator& op) {
    if (op.type == Op::LOGICAL_RECURSIVE_CTE || (!isLookUp && anyExpression(op, makesSeries))) return true;
    if (op.type != Op::LOGICAL_GET) return false;
    const auto& get = op.Cast<LogicalGet>();
    const bool isSeries = get.function.name == "range" || get.function.name == "generate_series";
    return !readsCatalog(get) && get.function.name != "unnest" && !(isLookUp && isSeries);
  });
  if (readsMore) return std::nullopt;
  return isLookUp ? LocalQuery::LookUp : LocalQuery::Constant;
}

bool prepareConstantQuery(Engine& engine, Plan& plan, LocalQuery kind) {
  const auto needsCluster = [&](LogicalOperator& op) {
    return (kind == LocalQuery::Constant && anyExpression(op, mayBeCostly)) || anyExpression(op, exportsState);
  };
  if (anyOperator(*plan, needsCluster)) return false;
  forEachOperator(plan, [&](Plan& slot) {
    if (slot->type != Op::LOGICAL_GET || !readsCatalog(slot->Cast<LogicalGet>())) return;
    const idx_t index = slot->Cast<LogicalGet>().table_index;
    const auto rows = engine.run(std::move(slot));
    slot = make_uniq<duckdb::LogicalColumnDataGet>(index, rows->types, rows->TakeCollection());
  });
  forEachOperator(plan, guardAsOfNulls);
  if (kind == LocalQuery::LookUp) {
    return !anyOperator(*plan, [&](LogicalOperator& op) {
      return static_cast<double>(op.EstimateCardinality(engine.context())) * kNarrowestRow > kMostConstantWork;
    });
  }
  return RowBound(*plan).most() * static_cast<double>(widestConstantIn(plan)) <= kMostConstantWork;
}

std::optional<ConstantResult> renderConstantQuery(Engine& engine, Plan plan, const vector<CellFormat>& clientFormats) {
  const auto rows = engine.run(std::move(plan));
  ConstantResult result{.rows = rows->RowCount()};
  uint64_t bytes = 0;
  ResultPages pages(engine.context(), rows->types, clientFormats, [&](std::string_view page) {
    bytes += page.size();
    if (bytes <= kLargestConstantResult) result.pages.emplace_back(page);
  });
  for (DataChunk& chunk : rows->Collection().Chunks()) {
    if (bytes > kLargestConstantResult) break;
    pages.add(chunk);
  }
  pages.flush();
  if (bytes > kLargestConstantResult) return std::nullopt;
  return result;
}

}  // namespace bobbin
