#include "planner/row_changes.h"

#include <fmt/format.h>

#include "common/invariant.h"
#include "common/text.h"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/parser/statement/merge_into_statement.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_delete.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"
#include "duckdb/planner/operator/logical_insert.hpp"
#include "duckdb/planner/operator/logical_merge_into.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "duckdb/planner/operator/logical_update.hpp"
#include "engine/expressions.h"
#include "planner/sequences.h"
#include "planner/sql_text.h"

namespace bobbin {

using duckdb::BoundCaseExpression;
using duckdb::BoundColumnRefExpression;
using duckdb::LogicalProjection;
using duckdb::MergeActionCondition;
using duckdb::MergeActionType;

namespace {

Expr allOf(Exprs conditions) {
  if (conditions.empty()) return constantOf(Value::BOOLEAN(true));
  if (conditions.size() == 1) return std::move(conditions[0]);
  auto all = make_uniq<duckdb::BoundConjunctionExpression>(ExpressionType::CONJUNCTION_AND);
  all->children = std::move(conditions);
  return all;
}

/// With a RETURNING, DuckDB has the statement's CTEs above the change. This puts them below.
void sinkCtes(Plan& slot) {
  if (slot->type != Op::LOGICAL_MATERIALIZED_CTE) return;
  sinkCtes(slot->children[1]);
  Plan change = std::move(slot->children[1]);
  slot->children[1] = std::move(change->children[0]);
  change->children[0] = std::move(slot);
  slot = std::move(change);
}

LogicalOperator& belowCtes(LogicalOperator& op) {
  return op.type == Op::LOGICAL_MATERIALIZED_CTE ? belowCtes(*op.children[1]) : op;
}

RowChange::Kind updateKind(bool moves) { return moves ? RowChange::Kind::Move : RowChange::Kind::Update; }

class RowChanger {
 public:
  RowChanger(PlanRunner& runner, shared_ptr<duckdb::Binder> binder, duckdb::TableCatalogEntry& table,
             ChangeTarget& target, Plan rows, bool hasReturning)
      : runner_(runner),
        binder_(std::move(binder)),
        table_(table),
        target_(target),
        rows_(std::move(rows)),
        hasReturning_(hasReturning) {}

  void insert(duckdb::LogicalInsert& insert) {
    Exprs values = withDefaults(columnsOf(*rows_), insert.column_index_map, insert.bound_defaults);
    Bound rows{binder_, std::move(rows_)};
    rows.project(std::move(values), table_.GetTypes());
    if (const std::optional<uint64_t> count = hasReturning_ ? std::nullopt : target_.append(rows)) {
      count_ = *count;
    } else {
      changes_.push_back({RowChange::Kind::Insert, target_.store(std::move(rows))});
    }
  }

  void update(duckdb::LogicalUpdate& update) {
    auto& projection = belowCtes(*rows_).Cast<LogicalProjection>();
    const idx_t idColumn = projection.expressions.size() - 1;
    findScan(*projection.expressions[idColumn]);
    Exprs values = withAssignments(passThrough(projection), update.columns, update.expressions, update.bound_defaults);
    const bool isPlain = rows_.get() == &projection && !update.update_is_del_and_insert;
    const auto draws = [](const Expr& value) { return value->IsVolatile(); };
    if (isPlain && target_.canRewrite() && isOnePass(projection.children[0]) && !Sequences::areCalledBy(*rows_) &&
        std::ranges::none_of(values, draws)) {
      return updateInOnePass(projection, std::move(values));
    }
    prepareScan(ChangeTarget::RowIds::Unique, 1);
    values.push_back(columnRef(LogicalType::ROW_TYPE, {projection.table_index, idColumn}));
    add(updateKind(update.update_is_del_and_insert), std::move(rows_), std::move(values));
  }

  void remove(duckdb::LogicalDelete& remove) {
    findScan(*remove.expressions[0]);
    if (isOnePass(rows_)) {
      if (target_.canRewrite()) return removeInOnePass();
      if (const std::optional<uint64_t> count =
              target_.removeUnread((*scan_)->Cast<LogicalGet>(), rows_->expressions)) {
        count_ = *count;
        return;
      }
    }
    Exprs values = hasReturning_ ? oldValues() : nullValues();
    values.push_back(std::move(remove.expressions[0]));
    prepareScan(ChangeTarget::RowIds::Unique, 0);
    add(RowChange::Kind::Delete, std::move(rows_), std::move(values));
  }

  void merge(duckdb::LogicalMergeInto& merge) {
    auto& projection = belowCtes(*rows_).Cast<LogicalProjection>();
    const idx_t columnsIndex = projection.table_index;
    findScan(*projection.expressions[merge.row_id_start]);
    const Expr id = columnRef(LogicalType::ROW_TYPE, {columnsIndex, merge.row_id_start});
    const bool onlyInserts = std::ranges::all_of(merge.actions, [](const auto& entry) {
      return std::ranges::none_of(entry.second, [](const auto& action) {
        return action->action_type == MergeActionType::MERGE_UPDATE ||
               action->action_type == MergeActionType::MERGE_DELETE;
      });
    });
    const Exprs old = onlyInserts ? Exprs() : passThrough(projection);
    prepareScan(onlyInserts ? ChangeTarget::RowIds::Unused : ChangeTarget::RowIds::Unique, 1);
    if (LogicalOperator& join = *projection.children[0]; join.type == Op::LOGICAL_COMPARISON_JOIN &&
                                                         (*scan_)->type == Op::LOGICAL_GET &&
                                                         std::ranges::count(join.children, *scan_) > 0) {
      target_.narrowScan(binder_, (*scan_)->Cast<LogicalGet>(), join.Cast<duckdb::LogicalComparisonJoin>());
    }
    const string decided = decideActions(merge, *id);

    int32_t number = 0;
    for (const auto& [when, actions] : merge.actions) {
      for (const auto& action : actions) {
        if (action->action_type == MergeActionType::MERGE_DO_NOTHING) continue;
        Plan rows = runner_.session().scans.bindPart(*binder_, fmt::format("FROM {} = {}", decided, number++));
        rows->Cast<LogicalProjection>().table_index = columnsIndex;
        act(merge, when, *action, std::move(rows), old, *id);
      }
    }
  }

  /// Returns how many rows have changed, if they are counted.
  uint64_t finish() {
    for (const RowChange& change : changes_) count_ += countsRows() ? distinctRowsOf(change) : 0;
    if (!changes_.empty()) target_.apply(changes_);
    return count_;
  }

  /// The rows that RETURNING sees, bound as the statement's operator had them.
  Plan returned(idx_t tableIndex) {
    static constexpr std::array kActionNames = {"INSERT", "UPDATE", "UPDATE", "DELETE"};
    TableScans& scans = runner_.session().scans;
    const string columns = join(numberedNames(table_.GetTypes().size()), ", ");
    std::vector<string> parts;
    for (const auto& [kind, rows] : changes_) {
      string source = scans.lend({{rows}, rows->types});
      // A row is deleted once, however many rows of a join it met.
      if (kind == RowChange::Kind::Delete)
        source =
            fmt::format("(SELECT DISTINCT ON (c{0}) * FROM {1} ORDER BY c{0} ASC)", rows->types.size() - 1, source);
      parts.push_back(
          fmt::format("SELECT {}, '{}' FROM {}", columns, kActionNames.at(static_cast<size_t>(kind)), source));
    }
    if (parts.empty()) parts.push_back("SELECT *, '' FROM " + scans.lend({{}, table_.GetTypes()}));
    Plan rows = scans.bindPart(*binder_, fmt::format("FROM ({})", join(parts, " UNION ALL ")));
    rows->Cast<LogicalProjection>().table_index = tableIndex;
    return rows;
  }

 private:
  bool countsRows() const { return runner_.session().client && !runner_.cluster().isDryRun(); }

  uint64_t distinctRowsOf(const RowChange& change) {
    const uint64_t rows = change.rows->output.value().rows;
    if (change.kind == RowChange::Kind::Insert || rows < 2) return rows;
    const string sql = fmt::format("SELECT count(DISTINCT c{}) FROM {}", change.rows->types.size() - 1,
                                   runner_.session().scans.lend({{change.rows}, change.rows->types}));
    return runner_.fetch(runner_.bind(sql)).at(0).at(0).GetValue<uint64_t>();
  }

  /// For one pass, whose output does not tell.
  void countRowsOf(const LogicalOperator& matches) {
    if (!countsRows()) return;
    Bound marks{binder_, matches.Copy(runner_.client())};
    marks.project(listOf(constantOf(Value::BOOLEAN(true))), {});
    count_ = runner_.run(std::move(marks))->output.value().rows;
  }

  void findScan(const Expression& rowId) {
    rowId_ = rowId.Cast<BoundColumnRefExpression>().binding;
    forEachOperator(rows_, [&](Plan& op) {
      if (op->type == Op::LOGICAL_GET && op->Cast<LogicalGet>().table_index == rowId_.table_index) scan_ = &op;
    });
    invariant(scan_ != nullptr, "a change's rowid comes straight from the scan of its table");
  }

  /// `ownUses` is how often the plan refers to the rowid without the user having asked for it.
  void prepareScan(ChangeTarget::RowIds ids, size_t ownUses) {
    target_.prepareScan(*binder_, *scan_, usesOfRowId() > ownUses ? ChangeTarget::RowIds::Visible : ids);
  }

  size_t usesOfRowId() {
    size_t uses = 0;
    forEachOperator(rows_, [&](Plan& op) {
      anyExpression(*op, [&](const Expression& expression) {
        if (expression.type == ExpressionType::BOUND_COLUMN_REF)
          uses += expression.Cast<BoundColumnRefExpression>().binding == rowId_ ? 1 : 0;
        return false;
      });
    });
    return uses;
  }

  /// Has the scan give every stored column.
  Exprs oldValues() {
    auto& get = (*scan_)->Cast<LogicalGet>();
    Exprs values;
    for (const duckdb::ColumnDefinition& column : table_.GetColumns().Physical()) {
      const vector<duckdb::ColumnIndex>& ids = get.GetColumnIds();
      const idx_t index = std::ranges::find(ids, column.Oid(), &duckdb::ColumnIndex::GetPrimaryIndex) - ids.begin();
      if (index == ids.size()) get.AddColumnId(column.Oid());
      values.push_back(columnRef(column.Type(), {get.table_index, index}));
    }
    return values;
  }

  Exprs nullValues() const {
    Exprs values;
    for (const LogicalType& type : table_.GetTypes()) values.push_back(constantOf(Value(type)));
    return values;
  }

  /// The old values, as they are above the projection.
  Exprs passThrough(LogicalProjection& projection) {
    Exprs values;
    for (Expr& value : oldValues()) {
      values.push_back(columnRef(value->return_type, {projection.table_index, projection.expressions.size()}));
      projection.expressions.push_back(std::move(value));
    }
    return values;
  }

  Exprs withDefaults(const Exprs& given, const duckdb::physical_index_vector_t<idx_t>& sources,
                     const Exprs& defaults) const {
    Exprs values;
    for (const duckdb::ColumnDefinition& column : table_.GetColumns().Physical()) {
      const idx_t source = sources.empty() ? values.size() : sources[column.Physical()];
      values.push_back((source == duckdb::DConstants::INVALID_INDEX ? defaults[values.size()] : given[source])->Copy());
    }
    return values;
  }

  static Exprs withAssignments(Exprs values, const vector<duckdb::PhysicalIndex>& columns, const Exprs& assigned,
                               const Exprs& defaults) {
    for (idx_t index = 0; index < columns.size(); ++index) {
      const idx_t column = columns[index].index;
      values[column] =
          (assigned[index]->type == ExpressionType::VALUE_DEFAULT ? defaults[column] : assigned[index])->Copy();
    }
    return values;
  }

  void add(RowChange::Kind kind, Plan rows, Exprs values) {
    Bound bound{binder_, std::move(rows)};
    bound.project(std::move(values), table_.GetTypes());
    changes_.push_back(
        {kind, kind == RowChange::Kind::Delete ? runner_.run(std::move(bound)) : target_.store(std::move(bound))});
  }

  /// Whether the plan only filters the table, by a condition that can be asked twice.
  bool isOnePass(Plan& plan) const {
    if (hasReturning_) return false;
    if (&plan == scan_) return true;
    return plan->type == Op::LOGICAL_FILTER && plan->children.data() == scan_ && !callsVolatileFunction(*plan);
  }

  /// Leaves the scan in the slot.
  Expr takeCondition(Plan& plan) {
    if (&plan == scan_) return allOf({});
    Expr condition = allOf(std::move(plan->expressions));
    plan = Plan(std::move(plan->children[0]));
    scan_ = &plan;
    return condition;
  }

  void updateInOnePass(LogicalProjection& projection, Exprs values) {
    const Exprs old = oldValues();
    prepareScan(ChangeTarget::RowIds::Unused, 1);
    countRowsOf(*projection.children[0]);
    const Expr condition = takeCondition(projection.children[0]);
    for (idx_t column = 0; column < values.size(); ++column) {
      Expr& value = values[column];
      if (value->type == ExpressionType::BOUND_COLUMN_REF)
        value = projection.expressions[value->Cast<BoundColumnRefExpression>().binding.column_index]->Copy();
      if (value->Equals(*old[column])) continue;
      value = duckdb::BoundCastExpression::AddCastToType(runner_.client(), std::move(value), old[column]->return_type);
      value = make_uniq<BoundCaseExpression>(condition->Copy(), std::move(value), old[column]->Copy());
    }
    Bound bound{binder_, std::move(projection.children[0])};
    bound.project(std::move(values), table_.GetTypes());
    target_.rewrite(std::move(bound), RowChange::Kind::Update);
  }

  void removeInOnePass() {
    Exprs values = oldValues();
    prepareScan(ChangeTarget::RowIds::Unused, 0);
    countRowsOf(*rows_);
    Expr stays = make_uniq<BoundCaseExpression>(takeCondition(rows_), constantOf(Value::BOOLEAN(false)),
                                                constantOf(Value::BOOLEAN(true)));
    insertAbove(rows_, make_uniq<duckdb::LogicalFilter>(std::move(stays)));
    Bound bound{binder_, std::move(rows_)};
    bound.project(std::move(values), table_.GetTypes());
    target_.rewrite(std::move(bound), RowChange::Kind::Delete);
  }

  static Exprs testsFor(MergeActionCondition when, const duckdb::LogicalMergeInto& merge, const Expression& id) {
    Exprs tests = listOf(when == MergeActionCondition::WHEN_NOT_MATCHED_BY_TARGET ? isNull(id) : isNotNull(id));
    if (!merge.source_marker.IsValid()) return tests;
    const idx_t columnsIndex = id.Cast<BoundColumnRefExpression>().binding.table_index;
    const Expr marker = columnRef(LogicalType::INTEGER, {columnsIndex, merge.source_marker.GetIndex()});
    tests.push_back(when == MergeActionCondition::WHEN_NOT_MATCHED_BY_SOURCE ? isNull(*marker) : isNotNull(*marker));
    return tests;
  }

  /// Runs the join, and keeps the rows that an action takes. Returns SQL that ends in the number of a row's action.
  string decideActions(duckdb::LogicalMergeInto& merge, const Expression& id) {
    auto choice = make_uniq<BoundCaseExpression>(LogicalType::INTEGER);
    choice->else_expr = constantOf(Value(LogicalType::INTEGER));
    int32_t number = 0;
    for (const auto& [when, actions] : merge.actions) {
      for (const auto& action : actions) {
        Expr taken = constantOf(action->action_type == MergeActionType::MERGE_DO_NOTHING ? Value(LogicalType::INTEGER)
                                                                                         : Value::INTEGER(number++));
        Expr applies = allOf(testsFor(when, merge, id));
        // A CASE, unlike an AND, keeps a condition from rows that it is not meant for.
        if (action->condition) {
          applies =
              make_uniq<BoundCaseExpression>(std::move(applies),
                                             duckdb::BoundCastExpression::AddCastToType(
                                                 runner_.client(), action->condition->Copy(), LogicalType::BOOLEAN),
                                             constantOf(Value::BOOLEAN(false)));
        }
        choice->case_checks.emplace_back();
        choice->case_checks.back().when_expr = std::move(applies);
        choice->case_checks.back().then_expr = std::move(taken);
      }
    }
    Exprs columns = columnsOf(*rows_);
    columns.push_back(std::move(choice));
    Bound bound{binder_, std::move(rows_)};
    bound.project(std::move(columns), {});
    insertAbove(bound.plan, make_uniq<duckdb::LogicalFilter>(isNotNull(*columnsOf(*bound.plan).back())));
    bound.project(columnsOf(*bound.plan), {});
    const auto block = runner_.run(std::move(bound));
    return fmt::format("{} WHERE c{}", runner_.session().scans.lend({{block}, block->types}), block->types.size() - 1);
  }

  void act(const duckdb::LogicalMergeInto& merge, MergeActionCondition when, const duckdb::BoundMergeIntoAction& action,
           Plan rows, const Exprs& old, const Expression& id) {
    if (action.action_type == MergeActionType::MERGE_ERROR) return failIfAny(when, action, std::move(rows));
    if (action.action_type == MergeActionType::MERGE_INSERT) {
      return add(RowChange::Kind::Insert, std::move(rows),
                 withDefaults(action.expressions, action.column_index_map, merge.bound_defaults));
    }
    Exprs values = withAssignments(copyOf(old), action.columns, action.expressions, merge.bound_defaults);
    values.push_back(id.Copy());
    const bool deletes = action.action_type == MergeActionType::MERGE_DELETE;
    add(deletes ? RowChange::Kind::Delete : updateKind(action.update_is_del_and_insert), std::move(rows),
        std::move(values));
  }

  void failIfAny(MergeActionCondition when, const duckdb::BoundMergeIntoAction& action, Plan rows) {
    Bound messages{binder_, std::move(rows)};
    messages.project(listOf(action.expressions.empty() ? constantOf(Value("")) : action.expressions[0]->Copy()),
                     {LogicalType::VARCHAR});
    const auto block = runner_.run(std::move(messages));
    const auto first = runner_.fetch(
        runner_.bind(fmt::format("FROM {} LIMIT 1", runner_.session().scans.lend({{block}, block->types}))));
    if (first.empty()) return;
    throw duckdb::ConstraintException("Merge error condition %s%s%s",
                                      duckdb::MergeIntoStatement::ActionConditionToString(when),
                                      action.condition ? " AND " + action.condition->ToString() : "",
                                      action.expressions.empty() ? "" : ": " + first[0][0].ToString());
  }

  PlanRunner& runner_;
  const shared_ptr<duckdb::Binder> binder_;
  duckdb::TableCatalogEntry& table_;
  ChangeTarget& target_;
  /// What DuckDB would feed to its operator.
  Plan rows_;
  const bool hasReturning_;
  /// The slot, in `rows_`, of the scan of the table.
  Plan* scan_ = nullptr;
  ColumnBinding rowId_;
  std::vector<RowChange> changes_;
  uint64_t count_ = 0;
};

}  // namespace

optional_ptr<duckdb::TableCatalogEntry> tableChangedBy(LogicalOperator& plan) {
  LogicalOperator& op = belowCtes(plan.type == Op::LOGICAL_PROJECTION ? *plan.children[0] : plan);
  switch (op.type) {
    case Op::LOGICAL_INSERT:
      return &op.Cast<duckdb::LogicalInsert>().table;
    case Op::LOGICAL_UPDATE:
      return &op.Cast<duckdb::LogicalUpdate>().table;
    case Op::LOGICAL_DELETE:
      return &op.Cast<duckdb::LogicalDelete>().table;
    case Op::LOGICAL_MERGE_INTO:
      return &op.Cast<duckdb::LogicalMergeInto>().table;
    default:
      return nullptr;
  }
}

ChangedRows changeRows(PlanRunner& runner, Bound statement, ChangeTarget& target) {
  duckdb::TableCatalogEntry& table = *tableChangedBy(*statement.plan);
  const bool hasReturning = statement.plan->type == Op::LOGICAL_PROJECTION;
  Plan& slot = hasReturning ? statement.plan->children[0] : statement.plan;
  sinkCtes(slot);
  RowChanger changer(runner, statement.binder, table, target, std::move(slot->children[0]), hasReturning);
  if (slot->type == Op::LOGICAL_INSERT) {
    changer.insert(slot->Cast<duckdb::LogicalInsert>());
  } else if (slot->type == Op::LOGICAL_UPDATE) {
    changer.update(slot->Cast<duckdb::LogicalUpdate>());
  } else if (slot->type == Op::LOGICAL_DELETE) {
    changer.remove(slot->Cast<duckdb::LogicalDelete>());
  } else {
    changer.merge(slot->Cast<duckdb::LogicalMergeInto>());
  }
  ChangedRows changed{slot->type == Op::LOGICAL_MERGE_INTO ? "MERGE" : duckdb::LogicalOperatorToString(slot->type),
                      changer.finish()};
  if (!hasReturning) return changed;
  slot = changer.returned(slot->GetColumnBindings()[0].table_index);
  changed.returned = std::move(statement);
  return changed;
}

}  // namespace bobbin
