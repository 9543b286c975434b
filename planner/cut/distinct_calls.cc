#include "planner/cut/distinct_calls.h"

#include "duckdb/planner/expression/bound_comparison_expression.hpp"
#include "planner/cut/aggregate_split.h"

namespace bobbin {

using duckdb::BoundAggregateExpression;
using duckdb::LogicalAggregate;

namespace {

/// `GROUPING` has a bit for each.
constexpr idx_t kMostGroups = 63;

/// What makes a row count for a DISTINCT call: its arguments, and then its filter.
Exprs inputsOf(const BoundAggregateExpression& call) {
  Exprs inputs = copyOf(call.children);
  if (call.filter) inputs.push_back(call.filter->Copy());
  return inputs;
}

class DistinctRewrite {
 public:
  DistinctRewrite(Cutter& cutter, LogicalAggregate& upper)
      : cutter_(cutter),
        upper_(upper),
        lower_(make_uniq<LogicalAggregate>(cutter.newTableIndex(), cutter.newTableIndex(), Exprs())) {
    lower_->groups = copyOf(upper.groups);
    for (const Expr& call : upper.expressions) {
      setOfCall_.push_back(callOf(call).IsDistinct() ? setFor(inputsOf(callOf(call))) : 0);
    }
  }

  bool fits() const { return sets_.size() == 1 || lower_->groups.size() <= kMostGroups; }

  void apply() {
    if (sets_.size() > 1) addGroupingSets();
    Exprs others;
    for (const Expr& call : upper_.expressions) {
      if (!callOf(call).IsDistinct()) others.push_back(call->Copy());
    }
    AggregateSplit split = splitAggregates(cutter_.context().client(), others, lower_->aggregate_index).value();
    lower_->expressions = std::move(split.partials);

    auto nextFinal = split.finals.begin();
    for (idx_t index = 0; index < upper_.expressions.size(); ++index) {
      Expr& call = upper_.expressions[index];
      if (callOf(call).IsDistinct()) {
        readFromGroups(call->Cast<BoundAggregateExpression>(), sets_[setOfCall_[index]].firstGroup);
      } else {
        call = std::move(*nextFinal++);
      }
      Expr& filter = call->Cast<BoundAggregateExpression>().filter;
      if (sets_.size() > 1) filter = narrowFilter(std::move(filter), isOfSet(setOfCall_[index]));
    }
    for (idx_t index = 0; index < upper_.groups.size(); ++index) upper_.groups[index] = group(index);
    for (const auto& statistics : upper_.group_stats)
      lower_->group_stats.push_back(statistics ? statistics->ToUnique() : nullptr);
    lower_->SetEstimatedCardinality(upper_.children[0]->EstimateCardinality(cutter_.context().client()) / 2);
    insertAbove(upper_.children[0], std::move(lower_));
  }

 private:
  /// Calls with the same inputs share a grouping set. The calls that are not DISTINCT use the first.
  struct Set {
    Exprs inputs;
    idx_t firstGroup = 0;
  };

  idx_t setFor(Exprs inputs) {
    const auto isSame = [&](const Set& set) { return Expression::ListEquals(set.inputs, inputs); };
    const idx_t index = std::ranges::find_if(sets_, isSame) - sets_.begin();
    if (index < sets_.size()) return index;
    sets_.push_back({copyOf(inputs), lower_->groups.size()});
    std::ranges::move(inputs, std::back_inserter(lower_->groups));
    return index;
  }

  void addGroupingSets() {
    lower_->groupings_index = cutter_.newTableIndex();
    lower_->grouping_functions.emplace_back();
    for (const Set& set : sets_) {
      duckdb::GroupingSet& groups = lower_->grouping_sets.emplace_back();
      for (idx_t index = 0; index < upper_.groups.size(); ++index) groups.insert(index);
      for (idx_t index = 0; index < set.inputs.size(); ++index) groups.insert(set.firstGroup + index);
      lower_->grouping_functions[0].push_back(set.firstGroup);
    }
  }

  Expr isOfSet(idx_t set) const {
    // A bit is set for each key that the row's set leaves out, and the first key has the highest.
    const uint64_t all = (uint64_t{1} << sets_.size()) - 1;
    const auto grouping = static_cast<int64_t>(all ^ uint64_t{1} << (sets_.size() - 1 - set));
    return make_uniq<duckdb::BoundComparisonExpression>(ExpressionType::COMPARE_EQUAL,
                                                        columnRef(LogicalType::BIGINT, {lower_->groupings_index, 0}),
                                                        constantOf(Value::BIGINT(grouping)));
  }

  Expr group(idx_t index) const {
    Expr column = columnRef(lower_->groups[index]->return_type, {lower_->group_index, index});
    column->alias = lower_->groups[index]->alias;
    return column;
  }

  void readFromGroups(BoundAggregateExpression& call, idx_t nextGroup) const {
    call.aggr_type = duckdb::AggregateType::NON_DISTINCT;
    for (Expr& argument : call.children) argument = group(nextGroup++);
    if (call.filter) call.filter = group(nextGroup);
  }

  Cutter& cutter_;
  LogicalAggregate& upper_;
  unique_ptr<LogicalAggregate> lower_;
  std::vector<Set> sets_;
  std::vector<idx_t> setOfCall_;
};

}  // namespace

bool groupByDistinctArguments(Cutter& cutter, LogicalAggregate& aggregate) {
  if (aggregate.grouping_sets.size() > 1) return false;
  DistinctRewrite rewrite(cutter, aggregate);
  if (!rewrite.fits()) return false;
  rewrite.apply();
  return true;
}

}  // namespace bobbin
