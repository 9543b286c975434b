#include "engine/block_plan.h"

#include "common/invariant.h"
#include "duckdb/planner/operator/logical_aggregate.hpp"

namespace bobbin {

using duckdb::BaseStatistics;

namespace {

/// Calls `visit` with the type and statistics of every group of every aggregate.
void forEachGroup(Plan& plan, const std::function<void(const LogicalType&, unique_ptr<BaseStatistics>&)>& visit) {
  forEachOperator(plan, [&](Plan& op) {
    if (op->type != Op::LOGICAL_AGGREGATE_AND_GROUP_BY) return;
    auto& aggregate = op->Cast<duckdb::LogicalAggregate>();
    aggregate.group_stats.resize(aggregate.groups.size());
    for (idx_t index = 0; index < aggregate.groups.size(); ++index)
      visit(aggregate.groups[index]->return_type, aggregate.group_stats[index]);
  });
}

}  // namespace

string packOperators(ClientContext& context, Plan& plan) {
  vector<idx_t> cardinalities;
  forEachOperator(plan, [&](Plan& op) {
    // An input's placeholder, if asked, would say one row, and DuckDB would then choose nested loops.
    cardinalities.push_back(op->has_estimated_cardinality ? op->estimated_cardinality
                                                          : op->EstimateCardinality(context));
  });
  return packWith([&](duckdb::Serializer& out) {
    FieldWriter write(out);
    write(plan, cardinalities);
    forEachGroup(plan, [&](const LogicalType& type, unique_ptr<BaseStatistics>& statistics) {
      const bool isUseful = statistics && type.IsIntegral() && statistics->GetType() == type;
      write(isUseful);
      if (isUseful) write(*statistics);
    });
  });
}

Plan unpackOperators(ClientContext& context, const string& bytes) {
  Plan plan;
  vector<idx_t> cardinalities;
  unpackWith(context, bytes, [&](duckdb::Deserializer& in) {
    FieldReader read(in);
    read(plan, cardinalities);
    forEachGroup(plan, [&](const LogicalType& type, unique_ptr<BaseStatistics>& statistics) {
      if (!read.next<bool>()) return;
      in.Set<const LogicalType&>(type);
      statistics = read.next<BaseStatistics>().ToUnique();
      in.Unset<LogicalType>();
    });
  });
  idx_t position = 0;
  forEachOperator(plan, [&](Plan& op) { op->SetEstimatedCardinality(cardinalities[position++]); });
  // Inputs are found by their position too.
  invariant(position == cardinalities.size(), "a plan comes back with as many operators as it had");
  return plan;
}

}  // namespace bobbin
