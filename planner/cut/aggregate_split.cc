#include "planner/cut/aggregate_split.h"

#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp"
#include "duckdb/function/function_binder.hpp"
#include "duckdb/main/config.hpp"
#include "duckdb/main/settings.hpp"
#include "duckdb/planner/expression/bound_comparison_expression.hpp"
#include "duckdb/planner/expression/bound_conjunction_expression.hpp"

namespace bobbin {

using duckdb::BoundAggregateExpression;

namespace {

bool isOneOf(const string& name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

class Splitter {
 public:
  Splitter(ClientContext& context, idx_t partialIndex, Exprs& partials)
      : context_(context), partialIndex_(partialIndex), partials_(partials) {}

  /// Adds the partials, and returns the final; null if there is no such form.
  Expr split(const BoundAggregateExpression& aggregate) {
    const string& name = aggregate.function.name;
    if (aggregate.order_bys) return nullptr;
    if (isOneOf(name, {"count", "count_star", kSumOfCounts})) return sumOfCounts(add(aggregate.Copy()));
    if (hasPortableState(aggregate)) return mergeStates(aggregate, add(exportState(aggregate)));
    if (aggregate.children.size() == 2) return splitArgExtreme(aggregate);
    if (aggregate.children.size() != 1) return nullptr;
    if (isOneOf(name, {"sum", "sum_no_overflow"})) return bindAggregate(context_, "sum", listOf(add(aggregate.Copy())));
    if (isOneOf(name, {"min", "max", "any_value", "bool_and", "bool_or", "bit_and", "bit_or", "bit_xor", "product"})) {
      return bindAggregate(context_, name, listOf(add(aggregate.Copy())));
    }
    if (!isOneOf(name, {"first", "last", "arbitrary"})) return nullptr;
    // These keep a NULL, so the NULL of a task that saw no row must be told from a real one.
    Expr value = add(aggregate.Copy());
    Expr sawRows = make_uniq<duckdb::BoundComparisonExpression>(
        ExpressionType::COMPARE_GREATERTHAN, add(bindAggregate(context_, "count_star", {}, filterOf(aggregate))),
        constantOf(Value::BIGINT(0)));
    return bindAggregate(context_, name, listOf(std::move(value)), std::move(sawRows));
  }

 private:
  static Expr filterOf(const BoundAggregateExpression& aggregate) {
    return aggregate.filter ? aggregate.filter->Copy() : nullptr;
  }

  Expr add(Expr partial) {
    partials_.push_back(std::move(partial));
    return columnRef(partials_.back()->return_type, {partialIndex_, partials_.size() - 1});
  }

  /// Each task's winner goes on with the key that it won by.
  Expr splitArgExtreme(const BoundAggregateExpression& aggregate) {
    const string& name = aggregate.function.name;
    const bool wantsLeast = isOneOf(name, {"arg_min", "argmin", "min_by", "arg_min_null"});
    const Expression& key = *aggregate.children[1];
    const bool mayCollate = key.return_type.id() == LogicalTypeId::VARCHAR &&
                            (!duckdb::StringType::GetCollation(key.return_type).empty() ||
                             !duckdb::DBConfig::GetSetting<duckdb::DefaultCollationSetting>(context_).empty());
    if ((!wantsLeast && !isOneOf(name, {"arg_max", "argmax", "max_by", "arg_max_null"})) || mayCollate ||
        aggregate.IsVolatile())
      return nullptr;
    Expr filter = filterOf(aggregate);
    if (!name.ends_with("_null")) filter = narrowFilter(std::move(filter), isNotNull(*aggregate.children[0]));
    Exprs arguments = listOf(add(aggregate.Copy()));
    arguments.push_back(
        add(bindAggregate(context_, wantsLeast ? "min" : "max", listOf(key.Copy()), std::move(filter))));
    return bindAggregate(context_, name, std::move(arguments));
  }

  ClientContext& context_;
  const idx_t partialIndex_;
  Exprs& partials_;
};

}  // namespace

Expr bindAggregate(ClientContext& context, const string& name, Exprs arguments, Expr filter) {
  auto& entry = duckdb::Catalog::GetSystemCatalog(context).GetEntry<duckdb::AggregateFunctionCatalogEntry>(
      context, DEFAULT_SCHEMA, name);
  duckdb::FunctionBinder binder(context);
  duckdb::ErrorData error;
  const duckdb::optional_idx best = binder.BindFunction(name, entry.functions, arguments, error);
  if (!best.IsValid()) return nullptr;
  return binder.BindAggregateFunction(entry.functions.GetFunctionByOffset(best.GetIndex()), std::move(arguments),
                                      std::move(filter));
}

Expr narrowFilter(Expr filter, Expr condition) {
  if (!filter) return condition;
  return make_uniq<duckdb::BoundConjunctionExpression>(ExpressionType::CONJUNCTION_AND, std::move(filter),
                                                       std::move(condition));
}

std::optional<AggregateSplit> splitAggregates(ClientContext& context, const Exprs& calls, idx_t partialIndex) {
  AggregateSplit split;
  Splitter splitter(context, partialIndex, split.partials);
  for (const Expr& expression : calls) {
    Expr merged = splitter.split(callOf(expression));
    if (!merged || merged->return_type != expression->return_type) return std::nullopt;
    split.finals.push_back(std::move(merged));
  }
  return split;
}

}  // namespace bobbin
