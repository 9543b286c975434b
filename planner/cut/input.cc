#include "planner/cut/input.h"

#include <fmt/format.h>

#include <numeric>

namespace bobbin {

uint64_t StoredBlock::bytes() const {
  return output ? std::reduce(output->taskBytes.begin(), output->taskBytes.end()) : 0;
}

Input::Input(uint32_t id, Kind kind, vector<ColumnBinding> bindings, vector<LogicalType> types)
    : spec{.id = id, .kind = kind, .bindings = std::move(bindings), .types = std::move(types)} {}

Input* Input::from(LogicalOperator& op) {
  return op.type == Op::LOGICAL_EXTENSION_OPERATOR ? static_cast<Input*>(&op) : nullptr;
}

Input* Input::from(LogicalOperator& op, Kind kind) {
  Input* input = from(op);
  return input && input->spec.kind == kind ? input : nullptr;
}

unique_ptr<Input> Input::copy() const {
  auto other = make_uniq<Input>(spec.id, spec.kind, spec.bindings, spec.types);
  other->spec = spec;
  other->blocks = blocks;
  other->hashKeys = hashKeys;
  other->isRanged = isRanged;
  other->isGathered = isGathered;
  other->files = files;
  other->pendingKeyFilters = pendingKeyFilters;
  other->keyFilterBlocks = keyFilterBlocks;
  other->first = first;
  other->count = count;
  return other;
}

bool Input::isMeasured() const {
  return std::ranges::all_of(blocks, [](const auto& block) { return block->output.has_value(); });
}

uint64_t Input::weight() const {
  if (files) return files->weight();
  // Far more than any cluster could count through, and far from overflowing a sum.
  constexpr uint64_t kMostRowsWeighed = uint64_t{1} << 48;
  uint64_t bytes = std::min(count, kMostRowsWeighed) * sizeof(int64_t);
  for (const auto& block : blocks) bytes += block->bytes();
  return bytes;
}

uint64_t Input::rows() const {
  if (files) return files->rows();
  uint64_t total = count;
  for (const auto& block : blocks) total += block->output ? block->output->rows : 0;
  return total;
}

std::optional<idx_t> Input::indexOf(const Expression& expression) const {
  if (expression.type != ExpressionType::BOUND_COLUMN_REF) return std::nullopt;
  const auto found = std::ranges::find(spec.bindings, expression.Cast<duckdb::BoundColumnRefExpression>().binding);
  return found == spec.bindings.end() ? std::nullopt : std::optional<idx_t>(found - spec.bindings.begin());
}

string Input::label() const {
  if (files) return "scan " + files->label();
  if (spec.kind != Kind::Exchange) return spec.kind == Kind::Series ? "series" : "rows";
  return blocks.size() == 1 ? fmt::format("read block {}", blocks[0]->id)
                            : fmt::format("read a table of {} blocks", blocks.size());
}

duckdb::PhysicalOperator& Input::CreatePlan(ClientContext&, duckdb::PhysicalPlanGenerator&) {
  throw duckdb::InternalException("only a runner can read an input");
}

uint64_t weightReadBy(LogicalOperator& subtree) {
  if (const Input* input = Input::from(subtree)) return input->weight();
  uint64_t weight = 0;
  for (const Plan& child : subtree.children) weight += weightReadBy(*child);
  return weight;
}

}  // namespace bobbin
