#include "planner/sequences.h"

#include <fmt/format.h>

#include <set>

#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/sequence_catalog_entry.hpp"
#include "duckdb/function/scalar/sequence_utils.hpp"
#include "duckdb/optimizer/column_binding_replacer.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/operator/logical_column_data_get.hpp"
#include "duckdb/planner/operator/logical_cte.hpp"
#include "duckdb/planner/operator/logical_cteref.hpp"
#include "duckdb/transaction/duck_transaction.hpp"
#include "engine/expressions.h"
#include "engine/page_codec.h"
#include "planner/cut/plan_size.h"

namespace bobbin {

using duckdb::SequenceCatalogEntry;

namespace {

bool isSequenceCall(const Expression& expression) {
  const std::string_view name = scalarFunctionOf(expression);
  return name == "nextval" || name == "currval";
}

/// Null also for `nextval(NULL)`.
SequenceCatalogEntry* sequenceOf(const Expression& expression) {
  if (!isSequenceCall(expression)) return nullptr;
  const auto& data = expression.Cast<duckdb::BoundFunctionExpression>().bind_info;
  return data ? &data->Cast<duckdb::NextvalBindData>().sequence : nullptr;
}

void moveTo(ClientContext& context, SequenceCatalogEntry& sequence, uint64_t uses, int64_t lastValue) {
  if (uses == sequence.GetData().usage_count) return;
  // Only a real draw sets what `currval` gives.
  sequence.ReplayValue(uses - 1, lastValue);
  sequence.NextValue(duckdb::DuckTransaction::Get(context, sequence.catalog));
}

/// The calls of `nextval` that are made for every row, with no condition around them.
void findSureDraws(Expr& expression, std::vector<Expr*>& draws) {
  using enum duckdb::ExpressionClass;
  if (scalarFunctionOf(*expression) == "nextval" && sequenceOf(*expression)) return draws.push_back(&expression);
  const duckdb::ExpressionClass kind = expression->GetExpressionClass();
  if (kind != BOUND_FUNCTION && kind != BOUND_CAST && kind != BOUND_COMPARISON) return;
  duckdb::ExpressionIterator::EnumerateChildren(*expression, [&](Expr& child) { findSureDraws(child, draws); });
}

/// Empty unless each call of the operator is a sure draw from a sequence of its own, which does not cycle.
std::vector<Expr*> reservableDraws(LogicalOperator& op) {
  if (op.type != Op::LOGICAL_PROJECTION) return {};
  std::vector<Expr*> draws;
  for (Expr& expression : op.expressions) findSureDraws(expression, draws);
  std::set<SequenceCatalogEntry*> sequences;
  for (const Expr* draw : draws) {
    if (!sequenceOf(**draw)->GetData().cycle) sequences.insert(sequenceOf(**draw));
  }
  size_t calls = 0;
  anyExpression(op, [&](const Expression& expression) {
    calls += isSequenceCall(expression) ? 1 : 0;
    return false;
  });
  return calls == sequences.size() ? draws : std::vector<Expr*>();
}

/// Whether it refers to no CTE or outer row from above it.
bool standsAlone(LogicalOperator& op, std::set<idx_t> ctes = {}, bool isInDelimJoin = false) {
  if (op.type == Op::LOGICAL_DELIM_GET) return isInDelimJoin;
  if (op.type == Op::LOGICAL_CTE_REF) return ctes.contains(op.Cast<duckdb::LogicalCTERef>().cte_index);
  if (op.type == Op::LOGICAL_MATERIALIZED_CTE || op.type == Op::LOGICAL_RECURSIVE_CTE)
    ctes.insert(op.Cast<duckdb::LogicalCTE>().table_index);
  return std::ranges::all_of(op.children, [&](Plan& child) {
    return standsAlone(*child, ctes, isInDelimJoin || op.type == Op::LOGICAL_DELIM_JOIN);
  });
}

bool hasScan(LogicalOperator& plan) {
  return anyOperator(plan, [](LogicalOperator& op) { return op.type == Op::LOGICAL_GET; });
}

/// One plan's way to being rid of its calls.
class Drawing {
 public:
  Drawing(PlanRunner& runner, duckdb::Binder& binder, Plan& root) : runner_(runner), binder_(binder), root_(root) {}

  void visit(Plan& slot) {
    for (Plan& child : slot->children) visit(child);
    if (!Sequences::areCalledBy(*slot) || !standsAlone(*slot)) return;
    const std::vector<Expr*> draws = reservableDraws(*slot);
    if (!draws.empty() && hasScan(*slot) && !Sequences::areCalledBy(*slot->children[0])) return reserve(*slot, draws);
    bringInputsHere(slot);
    substitute(slot, [&](Plan plan) {
      const auto result = runner_.session().engine.run(std::move(plan));
      return leafOf(result->TakeCollection());
    });
  }

 private:
  /// Replaces a subtree by what `make` makes of it, whose first columns stand for the subtree's.
  void substitute(Plan& slot, const std::function<Plan(Plan)>& make) {
    slot->ResolveOperatorTypes();
    const vector<ColumnBinding> before = slot->GetColumnBindings();
    slot = make(std::move(slot));
    const vector<ColumnBinding> after = slot->GetColumnBindings();
    duckdb::ColumnBindingReplacer replacer;
    replacer.stop_operator = slot.get();
    for (idx_t index = 0; index < before.size(); ++index)
      replacer.replacement_bindings.emplace_back(before[index], after[index]);
    replacer.VisitOperator(*root_);
    root_->ResolveOperatorTypes();
  }

  Plan leafOf(unique_ptr<duckdb::ColumnDataCollection> rows) {
    const vector<LogicalType> types = rows->Types();
    return make_uniq<duckdb::LogicalColumnDataGet>(binder_.GenerateTableIndex(), types, std::move(rows));
  }

  void bringInputsHere(Plan& slot) {
    if (!hasScan(*slot)) return;
    if (Sequences::areCalledBy(*slot) || !standsAlone(*slot)) {
      for (Plan& child : slot->children) bringInputsHere(child);
      return;
    }
    substitute(slot, [&](Plan plan) {
      const auto block = runner_.runOptimised(binder_, std::move(plan), {.collect = Collect::ForScript});
      requireFitsInPlan(block->bytes(), "the rows for a currval, or a nextval that is not drawn once for each row,");
      auto rows = make_uniq<duckdb::ColumnDataCollection>(duckdb::Allocator::DefaultAllocator(), block->types);
      DataChunk chunk;
      chunk.Initialize(duckdb::Allocator::DefaultAllocator(), block->types);
      forEachRow(block->output.value().collectedPath, block->types, [&](const vector<Value>& row) {
        for (idx_t column = 0; column < row.size(); ++column) chunk.SetValue(column, chunk.size(), row[column]);
        chunk.SetCardinality(chunk.size() + 1);
        if (chunk.size() < STANDARD_VECTOR_SIZE) return;
        rows->Append(chunk);
        chunk.Reset();
      });
      rows->Append(chunk);
      return leafOf(std::move(rows));
    });
  }

  /// The first value of `count`, which the sequence then has behind it.
  int64_t take(SequenceCatalogEntry& sequence, uint64_t count) {
    const duckdb::SequenceData data = sequence.GetData();
    if (count == 0) return data.counter;
    const __int128 last = data.counter + (static_cast<__int128>(count - 1) * data.increment);
    if (last < data.min_value || last > data.max_value) {
      throw duckdb::SequenceException("nextval: reached %s value of sequence \"%s\" (%lld)",
                                      data.increment < 0 ? "minimum" : "maximum", sequence.name,
                                      data.increment < 0 ? data.min_value : data.max_value);
    }
    moveTo(runner_.client(), sequence, data.usage_count + count, static_cast<int64_t>(last));
    return data.counter;
  }

  void reserve(LogicalOperator& projection, const std::vector<Expr*>& draws) {
    substitute(projection.children[0], [&](Plan plan) {
      const auto block = runner_.runOptimised(binder_, std::move(plan));
      const uint64_t rows = block->output.value().rows;
      string values;
      for (const Expr* draw : draws) {
        SequenceCatalogEntry& sequence = *sequenceOf(**draw);
        // The count is a measurement, which a rerun of the block need not match.
        values += fmt::format(
            ", CASE WHEN n < {} THEN (n::HUGEINT * {} + {})::BIGINT ELSE error('rows that were computed again need "
            "more values than were drawn from their sequence') END",
            rows, sequence.GetData().increment, take(sequence, rows));
      }
      TableScans& scans = runner_.session().scans;
      const string sql = fmt::format("SELECT * EXCLUDE (n){} FROM (SELECT *, {} AS n FROM {})", values,
                                     TableScans::kDenseRowId, scans.lend({{block}, block->types}));
      return runner_.optimise({binder_.shared_from_this(), scans.bindPart(binder_, sql)});
    });
    Exprs columns = columnsOf(*projection.children[0]);
    for (size_t index = 0; index < draws.size(); ++index)
      *draws[index] = std::move(columns[columns.size() - draws.size() + index]);
  }

  PlanRunner& runner_;
  duckdb::Binder& binder_;
  Plan& root_;
};

}  // namespace

bool Sequences::areCalledBy(LogicalOperator& plan) {
  return anyOperator(plan, [](LogicalOperator& op) { return anyExpression(op, isSequenceCall); });
}

bool Sequences::exist() const {
  bool found = false;
  for (duckdb::SchemaCatalogEntry& schema : duckdb::Catalog::GetAllSchemas(context_))
    schema.Scan(context_, duckdb::CatalogType::SEQUENCE_ENTRY, [&](duckdb::CatalogEntry&) { found = true; });
  return found;
}

void Sequences::draw(PlanRunner& runner, duckdb::Binder& binder, Plan& plan) {
  if (!areCalledBy(*plan)) return;
  runner.cluster().expectWork();
  forEachOperator(plan, [&](Plan& op) {
    anyExpression(*op, [&](const Expression& expression) {
      if (const SequenceCatalogEntry* sequence = sequenceOf(expression))
        drawnFrom_[EntryName::of(*sequence).sql()] = EntryName::of(*sequence);
      return false;
    });
  });
  Drawing(runner, binder, plan).visit(plan);
  plan->ResolveOperatorTypes();
}

vector<Sequences::Position> Sequences::takePositions() {
  vector<Position> positions;
  for (const auto& [key, name] : std::exchange(drawnFrom_, {})) {
    const duckdb::SequenceData data =
        duckdb::Catalog::GetEntry<SequenceCatalogEntry>(context_, name.catalog, name.schema, name.name).GetData();
    positions.push_back({name, data.usage_count, data.last_value});
  }
  return positions;
}

void Sequences::replay(const vector<Position>& positions) {
  for (const auto& [name, uses, lastValue] : positions) {
    moveTo(context_, duckdb::Catalog::GetEntry<SequenceCatalogEntry>(context_, name.catalog, name.schema, name.name),
           uses, lastValue);
  }
}

}  // namespace bobbin
