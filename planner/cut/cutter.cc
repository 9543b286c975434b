#include "planner/cut/cutter.h"

#include "common/invariant.h"
#include "common/text.h"
#include "duckdb/optimizer/column_binding_replacer.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/logical_operator_visitor.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "duckdb/planner/operator/logical_sample.hpp"
#include "planner/cut/leaves.h"
#include "planner/cut/rules.h"
#include "planner/cut/task_layout.h"

namespace bobbin {
namespace {

/// Even few bytes can be many rows, and each row may cost much.
constexpr uint64_t kSmallScanRows = 20'000;

/// Whether the operator turns each row into some rows, without looking at any other.
bool worksRowByRow(LogicalOperator& op) {
  switch (op.type) {
    case Op::LOGICAL_FILTER:
    case Op::LOGICAL_PROJECTION:
    case Op::LOGICAL_UNNEST:
    case Op::LOGICAL_PIVOT:
    case Op::LOGICAL_EXPRESSION_GET:
      return true;
    case Op::LOGICAL_GET:
      return !op.children.empty() && op.Cast<LogicalGet>().function.name != "summary";
    case Op::LOGICAL_SAMPLE: {
      const duckdb::SampleOptions& sample = *op.Cast<duckdb::LogicalSample>().sample_options;
      return sample.method != duckdb::SampleMethod::RESERVOIR_SAMPLE && !sample.repeatable;
    }
    default:
      return false;
  }
}

bool fitsOneTask(const CutContext& context, const Input& input) {
  if (context.wantsExchanges() || input.weight() > CutContext::kSmallBytes) return false;
  if (input.spec.kind == Input::Kind::Exchange) return true;
  const uint64_t bytes = input.files ? input.files->fileBytes() : input.weight();
  return input.rows() <= kSmallScanRows && bytes <= context.settings.fragmentSize.value_or(UINT64_MAX);
}

/// Where one container has all the cores, an exchange would only divide what its threads can share.
bool fillsOnlyContainer(const CutContext& context, const Input& input) {
  return context.statement.slots == 1 && context.statement.containerCores > 1 && !context.wantsExchanges() &&
         !context.settings.fragmentSize && input.weight() <= context.largestTask();
}

bool canSpread(const Input& input) {
  if (input.files) return input.files->canSpread();
  if (input.spec.kind == Input::Kind::Exchange) return !input.blocks.empty() && !input.isGathered;
  return input.spec.kind == Input::Kind::Series;
}

Spread spreadRowByRow(Cutter& cutter, LogicalOperator& op) {
  Spread flow = cutter.visit(op.children[0]);
  if (!flow) return flow;
  if (op.type == Op::LOGICAL_PROJECTION)
    flow->projectKeys(op.expressions, op.Cast<duckdb::LogicalProjection>().table_index);
  const bool staysSmall =
      op.type == Op::LOGICAL_FILTER || op.type == Op::LOGICAL_PROJECTION || op.type == Op::LOGICAL_EXPRESSION_GET;
  flow->isRepeatable = flow->isRepeatable && staysSmall;
  return flow;
}

}  // namespace

bool hasVolatile(LogicalOperator& op) {
  bool found = false;
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(op,
                                                       [&](Expr* expression) { found |= (*expression)->IsVolatile(); });
  return found;
}

Cutter::Cutter(const CutContext& context, Plan plan) : context_(context), graph_(context), root_(std::move(plan)) {
  replaceLeaves(context, graph_, root_);
}

shared_ptr<StoredBlock> Cutter::run(Destination destination) {
  write = &destination.write;
  Spread flow = visit(root_);
  while (!flow) {
    if (!graph_.awaitOne()) throw duckdb::InternalException("the plan waits for a block that is not running");
    flow = visit(root_);
  }
  destination.isTable = destination.kind == OutputSpec::Kind::Plain && destination.collect == Collect::No;
  const shared_ptr<StoredBlock> last = graph_.add(std::move(root_), *flow, std::move(destination));
  graph_.awaitAll();
  return last;
}

Spread Cutter::visit(Plan& slot) {
  if (const auto known = flows_.find(slot.get()); known != flows_.end()) return known->second;
  Spread flow = applyRule(slot);
  if (!flow) return flow;
  flow->isRepeatable = flow->isRepeatable && !hasVolatile(*slot);
  flows_[slot.get()] = *flow;
  return flow;
}

Spread Cutter::applyRule(Plan& slot) {
  LogicalOperator& op = *slot;
  if (Input* input = Input::from(op)) return spreadInput(*input);
  if (worksRowByRow(op)) return spreadRowByRow(*this, op);
  switch (op.type) {
    case Op::LOGICAL_COMPARISON_JOIN:
    case Op::LOGICAL_ASOF_JOIN:
    case Op::LOGICAL_ANY_JOIN:
    case Op::LOGICAL_CROSS_PRODUCT:
      return spreadJoin(*this, slot);
    case Op::LOGICAL_AGGREGATE_AND_GROUP_BY:
      return spreadAggregate(*this, slot);
    case Op::LOGICAL_ORDER_BY:
      return spreadSort(*this, op);
    case Op::LOGICAL_TOP_N:
      return spreadTopN(*this, op);
    case Op::LOGICAL_LIMIT:
      return spreadLimit(*this, op);
    case Op::LOGICAL_DISTINCT:
      return spreadDistinct(*this, op);
    case Op::LOGICAL_WINDOW:
      return spreadWindow(*this, slot);
    case Op::LOGICAL_UNION:
    case Op::LOGICAL_EXCEPT:
    case Op::LOGICAL_INTERSECT:
      return spreadSetOperation(*this, op);
    case Op::LOGICAL_COPY_TO_FILE:
      return spreadCopy(*this, slot);
    case Op::LOGICAL_MATERIALIZED_CTE:
      return spreadCte(*this, slot);
    case Op::LOGICAL_DELIM_JOIN:
      return spreadDelimJoin(*this, slot);
    case Op::LOGICAL_RECURSIVE_CTE:
      return spreadRecursion(*this, slot);
    // The rule of what these refer to will replace them.
    case Op::LOGICAL_CTE_REF:
    case Op::LOGICAL_DELIM_GET:
      return std::nullopt;
    default:
      break;
  }
  if (op.children.empty()) return Flow::whole({}, Order::AsRead, op.type != Op::LOGICAL_GET);
  return fallBack(
      op, op.GetName(),
      "a " + duckdb::StringUtil::Replace(toLower(op.GetName()), "_", " ") + " needs all of its input in one place");
}

Spread Cutter::spreadInput(Input& input) const {
  if (input.pendingKeyFilters > 0 || !input.isMeasured()) return std::nullopt;
  const bool isSmall = fitsOneTask(context_, input);
  if (canSpread(input) && !isSmall && !fillsOnlyContainer(context_, input)) return Flow::spread(input);
  return Flow::whole({&input}, input.blocks.empty() ? Order::AsRead : input.blocks[0]->order, isSmall);
}

Spread Cutter::cut(Plan& slot, const Flow& flow, Destination destination) {
  slot->ResolveOperatorTypes();
  unique_ptr<Input> input = graph_.read({}, slot->GetColumnBindings(), slot->types);
  input->isRanged = destination.kind == OutputSpec::Kind::Range || destination.kind == OutputSpec::Kind::Numbered;
  if (destination.kind == OutputSpec::Kind::Hash) {
    for (const duckdb::BoundOrderByNode& key : destination.keys) input->hashKeys.emplace_back(key.expression->Copy());
  }
  input->blocks = {graph_.add(std::move(slot), flow, std::move(destination))};
  slot = std::move(input);
  return std::nullopt;
}

Spread Cutter::cutByHash(Plan& slot, const Flow& flow, const Exprs& keys) {
  return cut(slot, flow, Destination::hash(keys, partitionsFor(*slot)));
}

Spread Cutter::cutAfterPartial(Plan& slot, const Flow& flow, const Exprs& keys) {
  Destination destination = Destination::hash(keys, partitionsFor(*slot));
  destination.followsPartialStep = true;
  return cut(slot, flow, std::move(destination));
}

Spread Cutter::gather(Plan& slot, const Flow& flow) {
  if (flow.isSingle()) return flow;
  if (!Input::from(*slot, Input::Kind::Exchange)) cut(slot, flow);
  Input::from(*slot)->isGathered = true;
  flows_.erase(slot.get());
  return visit(slot);
}

Spread Cutter::fallBack(LogicalOperator& op, const string& code, const string& reason) {
  Flow result = Flow::whole({}, Order::AsRead, false);
  bool isReady = true;
  for (Plan& child : op.children) {
    Spread flow = visit(child);
    if (flow && !flow->isSingle()) {
      graph_.remarks(op).fallback = Fallback{code, reason};
      flow = gather(child, *flow);
    }
    isReady = isReady && flow;
    if (flow) result.share(*flow);
  }
  return isReady ? Spread(result) : std::nullopt;
}

Plan Cutter::readAgain(const Input& input, vector<ColumnBinding> bindings) {
  unique_ptr<Input> reader = graph_.read(input.blocks, std::move(bindings), input.spec.storedTypes);
  reader->spec.types = input.spec.types;
  reader->spec.columns = input.spec.columns;
  if (reader->spec.bindings == input.spec.bindings) reader->hashKeys = input.hashKeys;
  return reader;
}

Spread Cutter::replace(Plan& slot, Plan successor) {
  graph_.retire(std::exchange(slot, std::move(successor)));
  return visit(slot);
}

void Cutter::rebind(const vector<ColumnBinding>& from, const vector<ColumnBinding>& to) {
  invariant(from.size() == to.size(), "each binding has a replacement");
  duckdb::ColumnBindingReplacer replacer;
  for (idx_t index = 0; index < from.size(); ++index)
    replacer.replacement_bindings.emplace_back(from[index], to[index]);
  replacer.VisitOperator(*root_);
}

uint32_t Cutter::partitionsFor(LogicalOperator& subtree) const {
  return partitionCountFor(context_, weightReadBy(subtree));
}

idx_t Cutter::newTableIndex() const { return context_.binder.GenerateTableIndex(); }

}  // namespace bobbin
