#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/operator/logical_order.hpp"
#include "duckdb/planner/operator/logical_top_n.hpp"
#include "engine/page_codec.h"
#include "planner/cut/rules.h"

namespace bobbin {

using duckdb::BoundOrderByNode;
using duckdb::ColumnIndex;

namespace {

/// One task sorts this much faster than three more blocks could be started.
constexpr uint64_t kSortedInOneTask = 4 * kMiB;

Flow sorted(Flow flow) {
  flow.order = Order::Sorted;
  flow.isRepeatable = false;
  flow.keys.clear();
  return flow;
}

void forEachColumn(Expr& expression, const std::function<void(Expr&, ColumnBinding)>& visit) {
  if (expression->type == ExpressionType::BOUND_COLUMN_REF)
    return visit(expression, expression->Cast<duckdb::BoundColumnRefExpression>().binding);
  duckdb::ExpressionIterator::EnumerateChildren(*expression, [&](Expr& child) { forEachColumn(child, visit); });
}

/// A second scan, of only the columns that the keys need, with the keys rewritten for it. Null unless the sort reads
/// straight from Parquet, where that is much cheaper than storing the rows twice.
Plan scanOfKeys(Cutter& cutter, LogicalOperator& sortInput, vector<BoundOrderByNode>& keys) {
  LogicalOperator* below = &sortInput;
  for (; below->type == Op::LOGICAL_PROJECTION; below = below->children[0].get()) {
    for (BoundOrderByNode& key : keys) {
      forEachColumn(key.expression, [&](Expr& column, ColumnBinding binding) {
        column = below->expressions[binding.column_index]->Copy();
      });
    }
  }
  const Input* rows = Input::from(*below, Input::Kind::Files);
  if (!rows || !rows->files->isParquet() || (rows->weight() <= kSortedInOneTask && !cutter.context().wantsExchanges()))
    return nullptr;

  LogicalGet& get = rows->files->get();
  vector<ColumnIndex> columns;
  const auto indexFor = [&](const ColumnIndex& column) -> idx_t {
    if (std::ranges::count(columns, column) == 0) columns.push_back(column);
    return std::ranges::find(columns, column) - columns.begin();
  };
  for (BoundOrderByNode& key : keys) {
    forEachColumn(key.expression, [&](Expr& column, ColumnBinding binding) {
      column = columnRef(column->return_type, {get.table_index, indexFor(get.GetColumnIds()[binding.column_index])});
    });
  }
  for (const ColumnIndex& column : get.GetColumnIds()) {
    if (columns.empty() || get.table_filters.filters.contains(column.GetPrimaryIndex())) indexFor(column);
  }
  std::swap(get.GetMutableColumnIds(), columns);
  const vector<idx_t> projection = std::exchange(get.projection_ids, {});
  get.ResolveOperatorTypes();
  auto scan = make_uniq<Input>(cutter.graph().newInputId(), Input::Kind::Files, get.GetColumnBindings(), get.types);
  scan->spec.scan = describeScan(get, false);
  scan->files = rows->files;
  std::swap(get.GetMutableColumnIds(), columns);
  get.projection_ids = projection;
  return scan;
}

shared_ptr<StoredBlock> sample(Cutter& cutter, Plan rows, vector<BoundOrderByNode> keys) {
  const Flow flow = Flow::spread(*Input::from(*rows));
  return cutter.graph().add(
      std::move(rows), flow,
      {.kind = OutputSpec::Kind::Sample, .keys = std::move(keys), .collect = Collect::ForPlanning});
}

/// Any ascending bounds give the right order. Good ones give even partitions.
vector<string> chooseBounds(const BlockOutput& sample, uint32_t partitions) {
  std::multimap<string, uint64_t> keys;
  uint64_t total = 0;
  if (!sample.collectedPath.empty()) {
    forEachRow(sample.collectedPath, OutputSpec::sampleTypes(), [&](const vector<Value>& row) {
      const uint64_t rows = duckdb::UBigIntValue::Get(row[1]);
      keys.emplace(duckdb::StringValue::Get(row[0]), rows);
      total += rows;
    });
  }
  vector<string> bounds;
  uint64_t passed = 0;
  for (const auto& [key, weight] : keys) {
    while (bounds.size() + 1 < partitions && passed * partitions >= total * (bounds.size() + 1)) bounds.push_back(key);
    passed += weight;
  }
  return bounds;
}

}  // namespace

vector<BoundOrderByNode> copyOfOrders(const vector<BoundOrderByNode>& orders) {
  vector<BoundOrderByNode> copies;
  for (const BoundOrderByNode& order : orders) copies.push_back(order.Copy());
  return copies;
}

std::optional<KeyRanges> findRanges(Cutter& cutter, LogicalOperator& op, const Flow& flow,
                                    const vector<BoundOrderByNode>& orders, uint32_t mostPartitions) {
  Plan& child = op.children[0];
  shared_ptr<StoredBlock>& keySample = cutter.samples[&op];
  if (keySample && keySample->output) {
    const uint32_t partitions = std::min(cutter.partitionsFor(*child), mostPartitions);
    return KeyRanges{partitions, chooseBounds(*keySample->output, partitions)};
  }
  if (keySample) return std::nullopt;

  const Input* stored = Input::from(*child, Input::Kind::Exchange);
  vector<BoundOrderByNode> scanKeys = copyOfOrders(orders);
  if (Plan scan = scanOfKeys(cutter, *child, scanKeys)) {
    keySample = sample(cutter, std::move(scan), std::move(scanKeys));
  } else if (!stored) {
    cutter.cut(child, flow);
  } else if (stored->weight() <= kSortedInOneTask && !cutter.context().settings.partitions) {
    return KeyRanges{};
  } else {
    keySample = sample(cutter, cutter.readAgain(*stored, stored->spec.bindings), copyOfOrders(orders));
  }
  return std::nullopt;
}

Spread spreadSort(Cutter& cutter, LogicalOperator& sort) {
  Plan& child = sort.children[0];
  const vector<BoundOrderByNode>& orders = sort.Cast<duckdb::LogicalOrder>().orders;
  Spread flow = cutter.visit(child);
  if (!flow) return flow;
  const Input* stored = Input::from(*child, Input::Kind::Exchange);
  if (flow->isSingle() || (stored && stored->isRanged)) return sorted(*flow);
  std::optional<KeyRanges> ranges = findRanges(cutter, sort, *flow, orders, UINT32_MAX);
  if (!ranges) return std::nullopt;
  if (ranges->partitions > 0) {
    return cutter.cut(child, *flow,
                      {OutputSpec::Kind::Range, copyOfOrders(orders), ranges->partitions, std::move(ranges->bounds)});
  }
  cutter.graph().remarks(sort).decision = "sorted " + formatBytes(Input::from(*child)->weight()) + " in one task";
  return sorted(cutter.gather(child, *flow).value());
}

Spread spreadTopN(Cutter& cutter, LogicalOperator& op) {
  const auto& topN = op.Cast<duckdb::LogicalTopN>();
  Spread flow = cutter.visit(op.children[0]);
  if (!flow) return flow;
  if (flow->isSingle()) return sorted(*flow);
  insertAbove(op.children[0], make_uniq<duckdb::LogicalTopN>(copyOfOrders(topN.orders), topN.limit + topN.offset, 0));
  cutter.graph().remarks(*op.children[0]).label = "partial top n";
  return cutter.gather(op.children[0], unordered(*flow));
}

}  // namespace bobbin
