// Operators whose one child is read from several places in the other.

#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_cteref.hpp"
#include "duckdb/planner/operator/logical_delim_get.hpp"
#include "duckdb/planner/operator/logical_materialized_cte.hpp"
#include "planner/cut/rules.h"

namespace bobbin {
namespace {

/// Visits the delim gets that belong to the join above `slot`.
void forEachOwnDelimGet(Plan& slot, const std::function<void(Plan&)>& visit) {
  if (slot->type == Op::LOGICAL_DELIM_GET) return visit(slot);
  // An inner delim join owns those on its other side.
  if (slot->type == Op::LOGICAL_DELIM_JOIN)
    return forEachOwnDelimGet(slot->children[slot->Cast<duckdb::LogicalComparisonJoin>().delim_flipped ? 1 : 0], visit);
  for (Plan& child : slot->children) forEachOwnDelimGet(child, visit);
}

}  // namespace

Spread spreadCte(Cutter& cutter, Plan& slot) {
  Plan& definition = slot->children[0];
  Spread flow = cutter.visit(definition);
  if (!flow) {
    cutter.visit(slot->children[1]);
    return flow;
  }
  if (!Input::from(*definition, Input::Kind::Exchange)) cutter.cut(definition, *flow);
  const idx_t cte = slot->Cast<duckdb::LogicalMaterializedCTE>().table_index;
  forEachOperator(slot->children[1], [&](Plan& reference) {
    if (reference->type != Op::LOGICAL_CTE_REF || reference->Cast<duckdb::LogicalCTERef>().cte_index != cte) return;
    Plan reader = cutter.readAgain(*Input::from(*definition), reference->GetColumnBindings());
    cutter.graph().retire(std::exchange(reference, std::move(reader)));
  });
  return cutter.replace(slot, std::move(slot->children[1]));
}

Spread spreadDelimJoin(Cutter& cutter, Plan& slot) {
  auto& join = slot->Cast<duckdb::LogicalComparisonJoin>();
  Plan& source = join.children[join.delim_flipped ? 1 : 0];
  Spread flow = cutter.visit(source);
  if (!flow) return flow;
  // Hashed on the correlated columns, it is ready both for finding their distinct values and for the join itself.
  const Exprs columns = std::exchange(join.duplicate_eliminated_columns, {});
  cutter.cut(source, *flow, columns.empty() ? Destination() : Destination::hash(columns, cutter.partitionsFor(join)));
  const Input& rows = *Input::from(*source);
  forEachOwnDelimGet(join.children[join.delim_flipped ? 0 : 1], [&](Plan& get) {
    auto distinct = make_uniq<duckdb::LogicalAggregate>(get->Cast<duckdb::LogicalDelimGet>().table_index,
                                                        cutter.newTableIndex(), Exprs());
    distinct->groups = copyOf(columns);
    distinct->children.push_back(cutter.readAgain(rows, rows.spec.bindings));
    cutter.graph().retire(std::exchange(get, std::move(distinct)));
  });
  join.delim_flipped = false;
  join.type = Op::LOGICAL_COMPARISON_JOIN;
  return cutter.visit(slot);
}

Spread spreadRecursion(Cutter& cutter, Plan& slot) {
  std::set<idx_t> ownCtes;
  std::vector<Input*> inputs;
  bool isReady = true;
  forEachOperator(slot, [&](Plan& op) {
    if (op->type == Op::LOGICAL_RECURSIVE_CTE || op->type == Op::LOGICAL_MATERIALIZED_CTE)
      ownCtes.insert(op->Cast<duckdb::LogicalCTE>().table_index);
    if (op->type == Op::LOGICAL_CTE_REF)
      isReady = isReady && ownCtes.contains(op->Cast<duckdb::LogicalCTERef>().cte_index);
    if (Input* input = Input::from(*op)) inputs.push_back(input);
  });
  if (!isReady || !std::ranges::all_of(inputs, &Input::isMeasured)) return std::nullopt;
  cutter.graph().remarks(*slot).label = "recursive cte";
  cutter.graph().remarks(*slot).fallback =
      Fallback{"RECURSIVE_CTE", "a recursive CTE runs whole, with all that it reads"};
  return Flow::whole(inputs, Order::AsRead, false);
}

}  // namespace bobbin
