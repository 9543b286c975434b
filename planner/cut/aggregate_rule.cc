#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "planner/cut/aggregate_split.h"
#include "planner/cut/distinct_calls.h"
#include "planner/cut/rules.h"

namespace bobbin {

using duckdb::LogicalAggregate;

namespace {

/// One pass of one aggregate.
class AggregateRule {
 public:
  AggregateRule(Cutter& cutter, Plan& slot)
      : cutter_(cutter), slot_(slot), aggregate_(slot->Cast<LogicalAggregate>()), child_(slot->children[0]) {}

  Spread apply() {
    Spread flow = cutter_.visit(child_);
    if (!flow) return flow;
    if (Spread grouped = flow->groupedBy(commonGroups())) return inPlace(*grouped);
    if (materialiseVolatileGroups()) return cutter_.visit(slot_);

    const idx_t partialIndex = cutter_.newTableIndex();
    std::optional<AggregateSplit> split =
        canMergeSets() ? splitAggregates(cutter_.context().client(), aggregate_.expressions, partialIndex)
                       : std::nullopt;
    const bool hasDistinct =
        std::ranges::any_of(aggregate_.expressions, [](const Expr& call) { return callOf(call).IsDistinct(); });
    if (split && !hasDistinct) return inTwoPhases(*flow, std::move(*split), partialIndex);
    // An exchange on DISTINCT's arguments mixes a group's rows up, where one on the groups alone keeps them in order.
    if (std::ranges::any_of(aggregate_.expressions, picksByRowOrder) &&
        (flow->order == Order::Sorted || !commonGroups().empty())) {
      split.reset();
    }
    if (split && groupByDistinctArguments(cutter_, aggregate_)) return cutter_.visit(slot_);
    if (const Exprs keys = commonGroups(); !keys.empty()) return shuffleRows(*flow, keys);
    if (const Exprs* arguments = onlyDistinctArguments(); split && arguments) {
      // With equal arguments in one task, each task's distinct values are its own.
      const Spread grouped = flow->groupedBy(*arguments);
      return grouped ? inTwoPhases(*grouped, std::move(*split), partialIndex) : shuffleRows(*flow, *arguments);
    }
    if (aggregate_.grouping_sets.size() > 1 && !aggregate_.groups.empty()) {
      return cutter_.fallBack(aggregate_, "GROUPING_SETS",
                              "these grouping sets share no key, and their aggregates have no partial form");
    }
    return cutter_.fallBack(aggregate_, "HOLISTIC_AGGREGATE",
                            "an aggregate with no partial form and no GROUP BY needs all rows in one place");
  }

 private:
  /// The groups that every grouping set has.
  Exprs commonGroups() const {
    Exprs groups;
    for (idx_t index = 0; index < aggregate_.groups.size(); ++index) {
      if (std::ranges::all_of(aggregate_.grouping_sets,
                              [&](const duckdb::GroupingSet& set) { return set.contains(index); })) {
        groups.push_back(aggregate_.groups[index]->Copy());
      }
    }
    return groups;
  }

  /// Two equal sets give each row twice, and merging would make them one.
  bool canMergeSets() const {
    const auto& sets = aggregate_.grouping_sets;
    return sets.size() <= 1 ||
           (aggregate_.groups.size() < 64 && std::set(sets.begin(), sets.end()).size() == sets.size());
  }

  /// Null unless all DISTINCT calls have the same arguments, and those can be hashed on.
  const Exprs* onlyDistinctArguments() const {
    const Exprs* arguments = nullptr;
    for (const Expr& call : aggregate_.expressions) {
      if (!callOf(call).IsDistinct()) continue;
      if (call->IsVolatile() || (arguments && !Expression::ListEquals(*arguments, callOf(call).children)))
        return nullptr;
      arguments = &callOf(call).children;
    }
    return arguments;
  }

  Flow inPlace(Flow flow) {
    if (flow.is(Branch::Kind::KeyRanges))
      cutter_.graph().remarks(aggregate_).decision = "grouped with no exchange, as the files are clustered on a key";
    flow.projectKeys(aggregate_.groups, aggregate_.group_index);
    // Only a key that every set has says where a row lies.
    if (aggregate_.grouping_sets.size() > 1) flow.keys.clear();
    return unordered(std::move(flow));
  }

  /// A key such as `random()` must have one value for the exchange and for the aggregate.
  bool materialiseVolatileGroups() {
    if (std::ranges::none_of(aggregate_.groups, [](const Expr& group) { return group->IsVolatile(); })) return false;
    const idx_t index = cutter_.newTableIndex();
    Exprs columns;
    const auto pullDown = [&](Expr& expression) {
      columns.push_back(std::move(expression));
      expression = columnRef(columns.back()->return_type, {index, columns.size() - 1});
    };
    std::ranges::for_each(aggregate_.groups, pullDown);
    for (Expr& call : aggregate_.expressions) duckdb::ExpressionIterator::EnumerateChildren(*call, pullDown);
    insertAbove(child_, make_uniq<duckdb::LogicalProjection>(index, std::move(columns)));
    return true;
  }

  Spread shuffleRows(const Flow& flow, const Exprs& keys) {
    const auto ignoresRepeats = [](const Expr& call) {
      return callOf(call).IsDistinct() && !callOf(call).order_bys && !call->IsVolatile();
    };
    if (!std::ranges::all_of(aggregate_.expressions, ignoresRepeats)) return cutter_.cutByHash(child_, flow, keys);
    insertAbove(child_, make_uniq<duckdb::LogicalDistinct>(columnsOf(*child_), duckdb::DistinctType::DISTINCT));
    cutter_.graph().remarks(*child_).label = "partial distinct";
    return cutter_.cutAfterPartial(child_, flow, keys);
  }

  Spread inTwoPhases(const Flow& flow, AggregateSplit split, idx_t partialIndex) {
    auto owned = make_uniq<LogicalAggregate>(cutter_.newTableIndex(), partialIndex, std::move(split.partials));
    LogicalAggregate& partial = *owned;
    partial.SetEstimatedCardinality(aggregate_.EstimateCardinality(cutter_.context().client()));
    cutter_.graph().remarks(partial).label = "partial aggregate";
    partial.groups = std::move(aggregate_.groups);
    aggregate_.groups.clear();
    for (const Expr& group : partial.groups) {
      aggregate_.groups.push_back(columnRef(group->return_type, {partial.group_index, aggregate_.groups.size()}));
      aggregate_.groups.back()->alias = group->alias;
    }
    for (const auto& statistics : aggregate_.group_stats)
      partial.group_stats.push_back(statistics ? statistics->ToUnique() : nullptr);
    aggregate_.expressions = std::move(split.finals);
    insertAbove(child_, std::move(owned));
    if (partial.groups.empty()) return cutter_.gather(child_, flow);
    if (aggregate_.grouping_sets.size() > 1) moveSetsDown(partial);
    return cutter_.cutAfterPartial(child_, flow, aggregate_.groups);
  }

  /// The partial computes the sets, and the final merges rows of the same set. A projection restores the columns.
  void moveSetsDown(LogicalAggregate& partial) {
    const vector<ColumnBinding> outputs = aggregate_.GetColumnBindings();
    const idx_t groupCount = partial.groups.size();
    partial.groupings_index = cutter_.newTableIndex();
    partial.grouping_sets = std::exchange(aggregate_.grouping_sets, {});
    partial.grouping_functions = std::exchange(aggregate_.grouping_functions, {});
    const idx_t wantedGroupings = partial.grouping_functions.size();
    // Which set a row is of, since a key that a set leaves out looks like a NULL key.
    partial.grouping_functions.emplace_back();
    for (idx_t group = 0; group < groupCount; ++group) partial.grouping_functions.back().push_back(group);
    for (idx_t index = 0; index <= wantedGroupings; ++index)
      aggregate_.groups.push_back(columnRef(LogicalType::BIGINT, {partial.groupings_index, index}));
    aggregate_.group_stats.clear();

    const idx_t projectionIndex = cutter_.newTableIndex();
    cutter_.rebind(outputs, LogicalOperator::GenerateColumnBindings(projectionIndex, outputs.size()));
    Exprs columns = columnsOf(aggregate_);
    const auto groupings = columns.begin() + static_cast<ptrdiff_t>(groupCount);
    std::rotate(groupings, groupings + static_cast<ptrdiff_t>(wantedGroupings) + 1, columns.end());
    columns.pop_back();
    insertAbove(slot_, make_uniq<duckdb::LogicalProjection>(projectionIndex, std::move(columns)));
  }

  Cutter& cutter_;
  Plan& slot_;
  LogicalAggregate& aggregate_;
  Plan& child_;
};

}  // namespace

Spread spreadAggregate(Cutter& cutter, Plan& slot) {
  for (const Expr& call : slot->expressions) {
    // DuckDB cannot serialise such a call.
    if (callOf(call).function.name.starts_with("aggregate_state_export_"))
      throw Error(ErrorKind::User, "EXPORT_STATE is not supported");
  }
  return AggregateRule(cutter, slot).apply();
}

}  // namespace bobbin
