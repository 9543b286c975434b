#include <fmt/format.h>

#include "duckdb/planner/operator/logical_dummy_scan.hpp"
#include "duckdb/planner/operator/logical_limit.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "planner/cut/rules.h"
#include "planner/cut/task_layout.h"

namespace bobbin {

using duckdb::BoundLimitNode;
using duckdb::LimitNodeType;

namespace {

/// So few tasks are quicker run at once than in waves.
constexpr size_t kTasksRunAtOnce = 4;

Plan makeLimit(uint64_t rows, uint64_t offset) {
  return make_uniq<duckdb::LogicalLimit>(
      BoundLimitNode::ConstantValue(static_cast<int64_t>(rows)),
      offset == 0 ? BoundLimitNode() : BoundLimitNode::ConstantValue(static_cast<int64_t>(offset)));
}

/// A second plan for the same flow: its inputs have the ids of the first's.
Plan copyPlan(Cutter& cutter, Plan& plan) {
  // Inputs cannot be serialised, so they stand aside.
  std::vector<LogicalOperator*> originals;
  std::vector<std::pair<Plan*, Plan>> inputs;
  forEachOperator(plan, [&](Plan& slot) {
    originals.push_back(slot.get());
    const Input* input = Input::from(*slot);
    if (!input) return;
    Plan placeholder = make_uniq<duckdb::LogicalDummyScan>(cutter.newTableIndex());
    placeholder->SetEstimatedCardinality(input->rows());
    inputs.emplace_back(&slot, std::exchange(slot, std::move(placeholder)));
  });
  ClientContext& client = cutter.context().client();
  Plan copy = unpackOperators(client, packOperators(client, plan));
  for (auto& [slot, input] : inputs) *slot = std::move(input);

  auto original = originals.begin();
  forEachOperator(copy, [&](Plan& slot) {
    if (const Input* input = Input::from(**original)) slot = input->copy();
    cutter.graph().remarks(*slot) = cutter.graph().remarks(**original);
    ++original;
  });
  return copy;
}

/// One pass of one limit, of which `wanted` counts the offset too.
///
/// Each task keeps its first `wanted` rows, and one task then takes the first of all. Where there are many tasks they
/// run in order, in growing waves, and the rest never run once the waves hold enough.
class LimitRule {
 public:
  LimitRule(Cutter& cutter, LogicalOperator& limit, Flow flow, uint64_t wanted)
      : cutter_(cutter),
        limit_(limit),
        child_(limit.children[0]),
        flow_(std::move(flow)),
        wanted_(wanted),
        waves_(cutter.limitWaves[&limit]) {}

  Spread apply() {
    if (waves_.blocks.empty()) return start();
    if (!waves_.blocks.back()->output) return std::nullopt;
    if (tasksLeft() == 0) return gatherWaves();
    if (rowsFound() < wanted_) return runWave(nextWaveSize());
    if (!waves_.proof) return proveEnough();
    if (!waves_.proof->output) return std::nullopt;
    return waves_.proof->output->rows > 0 ? gatherWaves() : runWave(tasksLeft());
  }

 private:
  Spread start() {
    if (Input* scan = peekedScan()) return Flow::whole({scan}, flow_.order, false);
    if (mayStopEarly()) {
      std::vector<string> decisions;
      waves_.tasks = layOutTasks(cutter_.context(), flow_, decisions);
      if (waves_.tasks.size() > kTasksRunAtOnce) return runWave(1);
    }
    Flow all = flow_;
    all.tasks = waves_.tasks;
    keepFirstRows(child_);
    return cutter_.gather(child_, all);
  }

  /// Null unless the rows are simply the first few of some files. One task then stops by itself, with no file split.
  Input* peekedScan() const {
    constexpr uint64_t kMostRowsPeeked = 100'000;
    LogicalOperator* below = child_.get();
    while (below->type == Op::LOGICAL_PROJECTION) below = below->children[0].get();
    Input* scan = Input::from(*below, Input::Kind::Files);
    const bool keepsAll = scan && scan->files->get().table_filters.filters.empty() && scan->spec.keyFilters.empty();
    return keepsAll && wanted_ <= kMostRowsPeeked ? scan : nullptr;
  }

  /// Stopping early fails the job if a lost wave comes back with other rows, so it is for those that will not.
  bool mayStopEarly() const {
    return wanted_ > 0 && wanted_ < flow_.rowsRead() && flow_.order != Order::None &&
           !anyOperator(*child_, hasVolatile);
  }

  void keepFirstRows(Plan& rows) const {
    insertAbove(rows, makeLimit(wanted_, 0));
    cutter_.graph().remarks(*rows).label = "partial limit";
  }

  size_t tasksLeft() const { return waves_.tasks.size() - waves_.tasksRun; }

  uint64_t rowsFound() const {
    uint64_t rows = 0;
    for (const auto& block : waves_.blocks) rows += block->output.value().rows;
    return rows;
  }

  /// As many as the rows so far suggest, and at least as many as have run. With no row yet, the whole cluster.
  size_t nextWaveSize() const {
    constexpr size_t kGrowth = 4;
    const size_t slots = cutter_.context().statement.slots;
    const uint64_t found = rowsFound();
    const uint64_t blind = divideRoundingUp(kGrowth * waves_.tasksRun, slots) * slots;
    const uint64_t expected =
        found == 0 ? blind
                   : std::min<uint64_t>(divideRoundingUp(wanted_ - found, found), tasksLeft()) * waves_.tasksRun;
    return std::min<uint64_t>(expected, tasksLeft());
  }

  Spread runWave(size_t size) {
    Flow wave = flow_;
    const auto first = waves_.tasks.begin() + static_cast<ptrdiff_t>(waves_.tasksRun);
    wave.tasks.assign(first, first + static_cast<ptrdiff_t>(size));
    waves_.tasksRun += size;
    Plan rows = copyPlan(cutter_, child_);
    keepFirstRows(rows);
    waves_.blocks.push_back(cutter_.graph().add(std::move(rows), wave, {}));
    return std::nullopt;
  }

  unique_ptr<Input> readWaves() const {
    unique_ptr<Input> reader =
        cutter_.graph().read(waves_.blocks, child_->GetColumnBindings(), waves_.blocks[0]->types);
    reader->isGathered = true;
    return reader;
  }

  /// A measured count may be that of a lost attempt. A block that the script has acted on holds for good, so one is
  /// made that has a row if the waves have enough.
  Spread proveEnough() {
    Plan rows = readWaves();
    const Flow flow = Flow::whole({Input::from(*rows)}, Order::None, false);
    insertAbove(rows, makeLimit(1, wanted_ - 1));
    cutter_.graph().remarks(*rows).label = "check for enough rows";
    insertAbove(rows, make_uniq<duckdb::LogicalProjection>(cutter_.newTableIndex(), listOf(constantOf(Value(true)))));
    waves_.proof = cutter_.graph().add(std::move(rows), flow, {.collect = Collect::ForScript});
    return std::nullopt;
  }

  Spread gatherWaves() {
    cutter_.graph().remarks(limit_).decision =
        fmt::format("the limit took {} of {} tasks", waves_.tasksRun, waves_.tasks.size());
    Spread flow = cutter_.replace(child_, readWaves());
    flow.value().isRepeatable = false;
    return flow;
  }

  Cutter& cutter_;
  LogicalOperator& limit_;
  Plan& child_;
  const Flow flow_;
  const uint64_t wanted_;
  Cutter::LimitWaves& waves_;
};

}  // namespace

Spread spreadLimit(Cutter& cutter, LogicalOperator& op) {
  const auto& limit = op.Cast<duckdb::LogicalLimit>();
  Spread flow = cutter.visit(op.children[0]);
  if (!flow) return flow;
  flow->isRepeatable = false;
  if (flow->isSingle()) return flow;
  const LimitNodeType offsetType = limit.offset_val.Type();
  const bool hasOffset = offsetType == LimitNodeType::CONSTANT_VALUE;
  if (limit.limit_val.Type() != LimitNodeType::CONSTANT_VALUE || (!hasOffset && offsetType != LimitNodeType::UNSET)) {
    return cutter.fallBack(op, "LIMIT",
                           "a limit that is not a constant number of rows has to count all rows in one place");
  }
  const idx_t wanted = std::min<idx_t>(
      limit.limit_val.GetConstantValue() + (hasOffset ? limit.offset_val.GetConstantValue() : 0), INT64_MAX);
  return LimitRule(cutter, op, *flow, wanted).apply();
}

}  // namespace bobbin
