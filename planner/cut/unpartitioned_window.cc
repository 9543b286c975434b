// A window with no PARTITION BY is dealt out by ranges of its ORDER BY, one to a task. Each task computes the functions
// over its own rows, with copies of the few rows next to them, and corrects the results by summaries of the other
// ranges.
#include <fmt/format.h>

#include <cmath>

#include "common/text.h"
#include "duckdb/optimizer/column_binding_replacer.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/operator/list.hpp"
#include "engine/partial_aggregates.h"
#include "engine/range_number.h"
#include "planner/cut/aggregate_split.h"
#include "planner/cut/formula.h"
#include "planner/cut/rules.h"
#include "planner/cut/window_reach.h"

namespace bobbin {

using duckdb::BoundOrderByNode;
using duckdb::BoundWindowExpression;
using duckdb::WindowBoundary;

namespace {

BoundOrderByNode ascending(const Expression& key) {
  return {duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_LAST, key.Copy()};
}

/// The functions with which a window ends up, and where each of their results is.
class WindowList {
 public:
  explicit WindowList(idx_t index) : window_(make_uniq<duckdb::LogicalWindow>(index)) {}

  Expr add(Expr function) {
    window_->expressions.push_back(std::move(function));
    return columnRef(window_->expressions.back()->return_type,
                     {window_->window_index, window_->expressions.size() - 1});
  }
  void putAbove(Plan& rows) {
    if (!window_->expressions.empty()) insertAbove(rows, std::move(window_));
  }

 private:
  unique_ptr<duckdb::LogicalWindow> window_;
};

/// One pass of one window.
class WindowRule {
 public:
  WindowRule(Cutter& cutter, Plan& slot) : cutter_(cutter), slot_(slot), window_(*slot), child_(slot->children[0]) {
    for (const Expr& expression : window_.expressions) {
      const auto& function = expression->Cast<BoundWindowExpression>();
      const WindowReach& reach = reaches_.emplace_back(reachOf(cutter.context().client(), function));
      lent_ = {std::max(lent_[0], reach.before), std::max(lent_[1], reach.after)};
      if (reach.kind != WindowReach::Kind::Total) orders_ = copyOfOrders(function.orders);
    }
  }

  bool apply(const Flow& flow, Spread& result) {
    if (orders_.empty()) return joinTotals(flow, result);
    if (!cutter_.rangedWindows.contains(&window_)) return dealOut(flow);
    Cutter::RangedWindow& state = cutter_.rangedWindows[&window_];
    if (!std::exchange(state.hasBegun, true)) begin(state);
    const auto isReady = [](const shared_ptr<StoredBlock>& block) { return !block || block->output; };
    if (isReady(state.summaries) && std::ranges::all_of(state.neighbours, isReady)) result = assemble(state);
    return true;
  }

 private:
  /// Each row ends with the number of its range, and before that with what breaks its ties.
  static constexpr idx_t kAddedColumns = 2;

  Input& rows() const { return *Input::from(*child_); }
  Expr formula(const string& sql, const std::vector<const Expression*>& arguments) const {
    return bindFormula(cutter_.context().binder, sql, arguments);
  }
  void project(Plan& plan, Exprs columns) const {
    insertAbove(plan, make_uniq<duckdb::LogicalProjection>(cutter_.newTableIndex(), std::move(columns)));
  }
  bool lendsRows() const { return lent_[0] + lent_[1] > 0; }

  /// Puts the plan in the window's place. Its columns stand for `outputs`, the window's.
  void replaceWindow(Plan plan, const vector<ColumnBinding>& outputs) {
    cutter_.graph().retire(std::exchange(slot_, make_uniq<duckdb::LogicalDummyScan>(cutter_.newTableIndex())));
    cutter_.rebind(outputs, plan->GetColumnBindings());
    slot_ = std::move(plan);
  }

  bool joinTotals(const Flow& flow, Spread& result) {
    const Input* stored = Input::from(*child_, Input::Kind::Exchange);
    if (!stored) {
      result = cutter_.cut(child_, flow);
      return true;
    }
    const vector<ColumnBinding> outputs = window_.GetColumnBindings();
    Exprs calls;
    for (const Expr& function : window_.expressions)
      calls.push_back(plainAggregateOf(function->Cast<BoundWindowExpression>()));
    Plan totals = cutter_.readAgain(*stored, stored->spec.bindings);
    insertAbove(totals, make_uniq<duckdb::LogicalAggregate>(cutter_.newTableIndex(), cutter_.newTableIndex(),
                                                            std::move(calls)));
    replaceWindow(make_uniq<duckdb::LogicalCrossProduct>(std::move(child_), std::move(totals)), outputs);
    result = cutter_.visit(slot_);
    return true;
  }

  Expr sortKey() const {
    std::vector<string> parts;
    std::vector<const Expression*> keys;
    for (const BoundOrderByNode& order : orders_) {
      keys.push_back(order.expression.get());
      parts.push_back(fmt::format("#{}, '{}'", keys.size(), order.GetOrderModifier()));
    }
    // Short keys would be given as integers.
    return formula(fmt::format("create_sort_key({}, '', 'ASC NULLS LAST')", join(parts, ", ")), keys);
  }

  bool dealOut(const Flow& flow) {
    // Each range lends its rows to every later one, or to every earlier one.
    constexpr double kMostRowsLent = 8e6;
    const auto most = static_cast<uint32_t>(std::sqrt(kMostRowsLent / static_cast<double>(1 + lent_[0] + lent_[1])));
    const std::optional<KeyRanges> ranges = findRanges(cutter_, window_, flow, orders_, most);
    if (!ranges || ranges->partitions == 0) return !ranges;

    vector<ColumnBinding> bindings = child_->GetColumnBindings();
    Exprs columns = columnsOf(*child_);
    // A row and its copy in another task must take the same place among their peers.
    Expr tieBreaker = constantOf(Value(false));
    for (idx_t index = 0; lendsRows() && index < bindings.size(); ++index)
      tieBreaker = formula("hash(#1, #2)", {tieBreaker.get(), columns[index].get()});
    columns.push_back(std::move(tieBreaker));
    vector<Value> bounds;
    for (const string& bound : ranges->bounds) bounds.push_back(Value::BLOB_RAW(bound));
    columns.push_back(formula(fmt::format("{}(#1, #2)", kRangeNumber),
                              {sortKey().get(), constantOf(Value::LIST(LogicalType::BLOB, bounds)).get()}));
    project(child_, std::move(columns));
    cutter_.cut(child_, flow, numberedByLastColumn(*child_, ranges->partitions));
    std::ranges::copy(bindings, rows().spec.bindings.begin());
    cutter_.rangedWindows.try_emplace(&window_);
    return true;
  }

  static Destination numberedByLastColumn(LogicalOperator& plan, uint32_t partitions) {
    Destination destination = Destination::hash(listOf(std::move(columnsOf(plan).back())), partitions);
    destination.kind = OutputSpec::Kind::Numbered;
    return destination;
  }

  static Flow byRange(Input& input) {
    Flow flow = Flow::spread(input);
    flow.branches[0].keepsPartitionsApart = true;
    return flow;
  }

  Plan readRangesAgain() const {
    Plan plan = cutter_.readAgain(rows(), rows().spec.bindings);
    Input::from(*plan)->isRanged = true;
    return plan;
  }

  /// The window's order, in which no two rows that differ are equal.
  vector<BoundOrderByNode> totalOrder() const {
    vector<BoundOrderByNode> orders = copyOfOrders(orders_);
    const Exprs columns = columnsOf(rows());
    if (lendsRows()) orders.push_back(ascending(*columns[columns.size() - kAddedColumns]));
    return orders;
  }

  /// A range's number, its count of rows, and then one aggregate for each function.
  Exprs summaryCalls() const {
    ClientContext& client = cutter_.context().client();
    Exprs calls = listOf(bindAggregate(client, "min", listOf(std::move(columnsOf(rows()).back()))));
    calls.push_back(bindAggregate(client, "count_star", {}));
    for (idx_t index = 0; index < reaches_.size(); ++index) {
      const auto& function = window_.expressions[index]->Cast<BoundWindowExpression>();
      if (function.type == ExpressionType::WINDOW_RANK_DENSE) {
        calls.push_back(bindAggregate(client, "count", listOf(sortKey())));
        calls.back()->Cast<duckdb::BoundAggregateExpression>().aggr_type = duckdb::AggregateType::DISTINCT;
      } else if (function.aggregate && reaches_[index].kind != WindowReach::Kind::Neighbours) {
        calls.push_back(plainAggregateOf(function));
      } else {
        calls.push_back(calls[1]->Copy());
      }
    }
    return calls;
  }

  void begin(Cutter::RangedWindow& state) const {
    const auto needsSummary = [](const WindowReach& reach) { return reach.kind != WindowReach::Kind::Neighbours; };
    if (std::ranges::any_of(reaches_, needsSummary)) {
      Plan plan = readRangesAgain();
      const Flow flow = byRange(*Input::from(*plan));
      const idx_t index = cutter_.newTableIndex();
      Exprs partials = splitAggregates(cutter_.context().client(), summaryCalls(), index).value().partials;
      insertAbove(plan, make_uniq<duckdb::LogicalAggregate>(cutter_.newTableIndex(), index, std::move(partials)));
      cutter_.graph().remarks(*plan).label = "summary of each range";
      state.summaries = cutter_.graph().add(std::move(plan), flow, {});
    }
    for (const bool toLater : {true, false}) {
      if (lent_[toLater ? 0 : 1] > 0) state.neighbours[toLater ? 0 : 1] = lend(toLater);
    }
  }

  /// Sends each range's last rows to all later ranges, or its first to all earlier ones, since the next may be short.
  shared_ptr<StoredBlock> lend(bool toLater) const {
    using enum duckdb::OrderType;
    using duckdb::OrderByNullType::NULLS_FIRST;
    using duckdb::OrderByNullType::NULLS_LAST;
    Plan plan = readRangesAgain();
    const Flow flow = byRange(*Input::from(*plan));
    vector<BoundOrderByNode> orders = totalOrder();
    for (BoundOrderByNode& order : orders) {
      if (!toLater) continue;
      order.type = order.type == ASCENDING ? DESCENDING : ASCENDING;
      order.null_order = order.null_order == NULLS_LAST ? NULLS_FIRST : NULLS_LAST;
    }
    insertAbove(plan, make_uniq<duckdb::LogicalTopN>(std::move(orders), lent_[toLater ? 0 : 1], 0));
    const uint32_t partitions = flow.partitionCount();
    auto receiver = make_uniq<duckdb::BoundUnnestExpression>(LogicalType::BIGINT);
    receiver->child =
        formula(toLater ? fmt::format("range(#1 + 1, {})", partitions) : "range(#1)", {columnsOf(rows()).back().get()});
    insertAbove(plan, make_uniq<duckdb::LogicalUnnest>(cutter_.newTableIndex()));
    plan->expressions.push_back(std::move(receiver));
    cutter_.graph().remarks(*plan).label = "copies for other ranges";
    Destination destination = numberedByLastColumn(*plan, partitions);
    destination.anyChoiceServes = true;
    return cutter_.graph().add(std::move(plan), flow, std::move(destination));
  }

  /// The task's rows and those lent to it, under the bindings of the former. The last column tells which are its own.
  Plan withNeighbours(Plan own, const Cutter::RangedWindow& state, Branch& branch) const {
    Exprs columns = columnsOf(*own);
    const idx_t width = columns.size();
    columns.push_back(constantOf(Value(true)));
    project(own, std::move(columns));
    for (const shared_ptr<StoredBlock>& block : state.neighbours) {
      if (!block) continue;
      Plan lent = cutter_.graph().read(
          {block}, LogicalOperator::GenerateColumnBindings(cutter_.newTableIndex(), width + 1), block->types);
      branch.drivers.push_back({Input::from(*lent)});
      columns = columnsOf(*lent);
      columns.back() = constantOf(Value(false));
      project(lent, std::move(columns));
      own = make_uniq<duckdb::LogicalSetOperation>(cutter_.newTableIndex(), width + 1, std::move(own), std::move(lent),
                                                   Op::LOGICAL_UNION, true);
    }
    return own;
  }

  /// The function over the task's rows alone. Those that count rows get the order that has no ties.
  Expr locally(const BoundWindowExpression& function, ExpressionType type,
               const vector<BoundOrderByNode>& total) const {
    Expr copy = function.Copy();
    auto& local = copy->Cast<BoundWindowExpression>();
    if (type != function.type) {
      local.type = type;
      local.return_type = LogicalType::BIGINT;
      local.children.clear();
    }
    const bool seesPeers = type == ExpressionType::WINDOW_RANK || type == ExpressionType::WINDOW_RANK_DENSE ||
                           (function.aggregate && function.end == WindowBoundary::CURRENT_ROW_RANGE);
    if (!seesPeers) local.orders = copyOfOrders(total);
    return copy;
  }

  /// `earlier` merges the function's summaries of the earlier ranges, and `all` counts every row.
  Expr corrected(const BoundWindowExpression& function, WindowList& locals, const vector<BoundOrderByNode>& total,
                 const Expression& earlier, const Expression& all) const {
    ExpressionType type = function.type;
    string sql = "#1 + #2";
    if (type == ExpressionType::WINDOW_CUME_DIST) {
      auto peersToo =
          windowOf(*bindAggregate(cutter_.context().client(), "count_star", {}), WindowBoundary::CURRENT_ROW_RANGE);
      peersToo->orders = copyOfOrders(function.orders);
      return formula("(#1 + #2)::DOUBLE / #3", {locals.add(std::move(peersToo)).get(), &earlier, &all});
    }
    if (type == ExpressionType::WINDOW_PERCENT_RANK) {
      type = ExpressionType::WINDOW_RANK;
      sql = "(#1 + #2 - 1)::DOUBLE / greatest(#3 - 1, 1)";
    } else if (type == ExpressionType::WINDOW_NTILE) {
      // The first `#3 % n` tiles have one row more than the others.
      type = ExpressionType::WINDOW_ROW_NUMBER;
      sql = fmt::format(
          "1 + CASE WHEN #1 + #2 <= #3 % {0} * (#3 // {0} + 1) THEN (#1 + #2 - 1) // (#3 // {0} + 1) "
          "ELSE (#1 + #2 - 1 - #3 % {0}) // (#3 // {0}) END",
          function.children[0]->ToString());
    } else if (function.aggregate) {
      const string& name = function.aggregate->name;
      sql = name == "min" ? "least(#1, #2)" : name == "max" ? "greatest(#1, #2)" : "coalesce(#1 + #2, #1, #2)";
    }
    return formula(sql, {locals.add(locally(function, type, total)).get(), &earlier, &all});
  }

  Flow assemble(const Cutter::RangedWindow& state) {
    vector<ColumnBinding> outputs = window_.GetColumnBindings();
    const auto added = outputs.begin() + static_cast<ptrdiff_t>(rows().spec.bindings.size() - kAddedColumns);
    outputs.erase(added, added + kAddedColumns);
    Flow flow = byRange(rows());
    flow.order = Order::AsRead;

    const idx_t summaryIndex = cutter_.newTableIndex();
    const AggregateSplit split = splitAggregates(cutter_.context().client(), summaryCalls(), summaryIndex).value();
    const Expr summaryRange = columnRef(LogicalType::BIGINT, {summaryIndex, 0});
    WindowList merges(cutter_.newTableIndex());
    const auto merged = [&](idx_t call, bool ofAll) {
      auto merge = windowOf(*split.finals[call],
                            ofAll ? WindowBoundary::UNBOUNDED_FOLLOWING : WindowBoundary::EXPR_PRECEDING_ROWS);
      if (!ofAll) merge->end_expr = constantOf(Value::BIGINT(1));
      merge->orders.push_back(ascending(*summaryRange));
      return merges.add(std::move(merge));
    };
    const Expr count = merged(1, true);

    const vector<BoundOrderByNode> total = totalOrder();
    WindowList neighbourly(cutter_.newTableIndex());
    WindowList locals(cutter_.newTableIndex());
    Exprs columns = columnsOf(rows());
    Expr range = std::move(columns.back());
    columns.resize(columns.size() - kAddedColumns);
    for (idx_t index = 0; index < reaches_.size(); ++index) {
      const auto& function = window_.expressions[index]->Cast<BoundWindowExpression>();
      const WindowReach::Kind kind = reaches_[index].kind;
      Expr result = kind == WindowReach::Kind::Neighbours ? neighbourly.add(locally(function, function.type, total))
                    : kind == WindowReach::Kind::Total
                        ? merged(index + 2, true)
                        : corrected(function, locals, total, *merged(index + 2, false), *count);
      columns.push_back(duckdb::BoundCastExpression::AddCastToType(cutter_.context().client(), std::move(result),
                                                                   function.return_type));
    }

    // The union comes in last, since all that is above it must then be rebound.
    const vector<ColumnBinding> ownBindings = rows().spec.bindings;
    Plan neighbours = lendsRows() ? withNeighbours(std::move(child_), state, flow.branches[0]) : std::move(child_);
    const vector<ColumnBinding> bindings = neighbours->GetColumnBindings();
    Plan plan = make_uniq<duckdb::LogicalDummyScan>(cutter_.newTableIndex());
    neighbourly.putAbove(plan);
    if (lendsRows())
      insertAbove(plan, make_uniq<duckdb::LogicalFilter>(columnRef(LogicalType::BOOLEAN, bindings.back())));
    locals.putAbove(plan);
    if (state.summaries) {
      Plan summaries = cutter_.graph().read(
          {state.summaries}, LogicalOperator::GenerateColumnBindings(summaryIndex, split.partials.size()),
          state.summaries->types);
      flow.branches[0].shared.push_back(Input::from(*summaries));
      merges.putAbove(summaries);
      auto join = make_uniq<duckdb::LogicalComparisonJoin>(duckdb::JoinType::INNER);
      duckdb::JoinCondition& sameRange = join->conditions.emplace_back();
      sameRange.left = std::move(range);
      sameRange.right = summaryRange->Copy();
      sameRange.comparison = ExpressionType::COMPARE_EQUAL;
      insertAbove(plan, std::move(join));
      plan->children.push_back(std::move(summaries));
      cutter_.graph().remarks(*plan).label = "add the other ranges' summaries";
    }
    project(plan, std::move(columns));
    duckdb::ColumnBindingReplacer replacer;
    for (idx_t index = 0; index < ownBindings.size(); ++index)
      replacer.replacement_bindings.emplace_back(ownBindings[index], bindings[index]);
    replacer.VisitOperator(*plan);
    Plan* leaf = &plan;
    while (!(*leaf)->children.empty()) leaf = (*leaf)->children.data();
    *leaf = std::move(neighbours);
    replaceWindow(std::move(plan), outputs);
    return flow;
  }

  Cutter& cutter_;
  Plan& slot_;
  LogicalOperator& window_;
  Plan& child_;
  std::vector<WindowReach> reaches_;
  /// Empty if all are totals.
  vector<BoundOrderByNode> orders_;
  /// How many rows a range lends to later ones, and to earlier ones.
  std::array<uint64_t, 2> lent_{};
};

}  // namespace

bool spreadUnpartitionedWindow(Cutter& cutter, Plan& slot, const Flow& rows, Spread& result) {
  return WindowRule(cutter, slot).apply(rows, result);
}

}  // namespace bobbin
