#include "planner/cut/flow.h"

#include "common/invariant.h"

namespace bobbin {

bool includes(const KeyClass& keys, const Expression& expression) {
  return std::ranges::any_of(keys, [&](const SharedExpr& key) { return key->Equals(expression); });
}

Flow Flow::whole(std::vector<Input*> inputs, Order order, bool isRepeatable) {
  return {{Branch{.shared = std::move(inputs)}}, order, isRepeatable};
}

Flow Flow::spread(Input& input) {
  using enum Branch::Kind;
  Flow flow;
  if (input.files) {
    flow.branches = {{Files, {{&input}}}};
    for (Expr& column : columnsOf(input)) flow.keys.push_back({SharedExpr(std::move(column))});
  } else if (input.spec.kind == Input::Kind::Series) {
    flow.branches = {{Series, {{&input}}}};
  } else if (input.isRanged || !input.hashKeys.empty()) {
    flow.branches = {{Partitions, {{&input}}}};
    flow.order = Order::None;
    for (const SharedExpr& key : input.hashKeys) flow.keys.push_back({key});
  } else {
    invariant(!input.blocks.empty(), "only files, a series or the output of blocks can be spread");
    flow.branches.clear();
    for (idx_t block = 0; block < input.blocks.size(); ++block) flow.branches.push_back({Producers, {{&input, block}}});
    flow.order = input.blocks[0]->order;
  }
  return flow;
}

uint64_t Flow::rowsRead() const {
  uint64_t rows = 0;
  for (const Branch& branch : branches) {
    if (branch.kind == Branch::Kind::Whole) {
      for (const Input* input : branch.shared) rows = std::max(rows, input->rows());
    } else if (branch.kind != Branch::Kind::Producers || branch.drivers[0].which == 0) {
      rows += branch.drivers[0].input->rows();
    }
  }
  return rows;
}

void Flow::share(const Flow& single) {
  const Branch& other = single.branches[0];
  for (Branch& branch : branches) branch.shared.insert(branch.shared.end(), other.shared.begin(), other.shared.end());
  isRepeatable = isRepeatable && single.isRepeatable;
}

void Flow::projectKeys(const Exprs& expressions, idx_t tableIndex) {
  for (KeyClass& key : keys) {
    KeyClass projected;
    for (idx_t index = 0; index < expressions.size(); ++index) {
      if (includes(key, *expressions[index]))
        projected.emplace_back(columnRef(expressions[index]->return_type, {tableIndex, index}));
    }
    key = std::move(projected);
  }
}

std::optional<std::vector<idx_t>> Flow::hashKeysAmong(const Exprs& candidates) const {
  if (!isHashed()) return std::nullopt;
  std::vector<idx_t> indexes;
  for (const KeyClass& key : keys) {
    const auto found =
        std::ranges::find_if(candidates, [&](const Expr& candidate) { return includes(key, *candidate); });
    if (found == candidates.end()) return std::nullopt;
    indexes.push_back(found - candidates.begin());
  }
  return indexes;
}

std::optional<Flow> Flow::byRangesOf(const Expression& key) const {
  const auto found = std::ranges::find_if(keys, [&](const KeyClass& each) { return includes(each, key); });
  if (found == keys.end()) return std::nullopt;
  if (is(Branch::Kind::KeyRanges)) return *this;
  if (!is(Branch::Kind::Files)) return std::nullopt;
  Input& scan = *branches[0].drivers[0].input;
  const idx_t column = scan.spec.bindings[found - keys.begin()].column_index;
  if (!scan.files->clustering(column)) return std::nullopt;
  Flow ranged = *this;
  ranged.branches[0].kind = Branch::Kind::KeyRanges;
  ranged.branches[0].drivers[0].which = column;
  ranged.keys = {*found};
  return ranged;
}

std::optional<Flow> Flow::groupedBy(const Exprs& wanted) const {
  if (isSingle() || hashKeysAmong(wanted)) return *this;
  for (const Expr& key : wanted) {
    if (std::optional<Flow> ranged = byRangesOf(*key)) return ranged;
  }
  return std::nullopt;
}

}  // namespace bobbin
