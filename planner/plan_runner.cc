#include "planner/plan_runner.h"

#include <fmt/format.h>

#include "common/text.h"
#include "duckdb/main/attached_database.hpp"
#include "duckdb/main/database_manager.hpp"
#include "duckdb/planner/expression/bound_aggregate_expression.hpp"
#include "duckdb/planner/expression/bound_cast_expression.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "duckdb/planner/planner.hpp"
#include "duckdb/transaction/meta_transaction.hpp"
#include "engine/expressions.h"
#include "engine/page_codec.h"
#include "engine/warnings.h"
#include "planner/cut/cutter.h"
#include "planner/cut/determinism.h"
#include "planner/lake/duck_catalog.h"
#include "planner/lake/session.h"
#include "planner/postgres/object_ids.h"
#include "planner/query_settings.h"
#include "planner/script.h"
#include "planner/sequences.h"
#include "planner/sound/optimiser.h"

namespace bobbin {
namespace {

/// `bitstring_agg(x)` takes its bounds from the statistics of `x`.
bool needsStatistics(LogicalOperator& op) {
  return anyExpression(op, [](const Expression& expression) {
    if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_AGGREGATE) return false;
    const auto& call = expression.Cast<duckdb::BoundAggregateExpression>();
    return call.function.name == "bitstring_agg" && call.function.original_arguments.empty();
  });
}

bool namesObjects(LogicalOperator& op) {
  return anyExpression(op, [](const Expression& expression) {
    if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_CAST) return false;
    const LogicalType& source = expression.Cast<duckdb::BoundCastExpression>().child->return_type;
    return (postgres::isCatalogType(source) && expression.return_type == LogicalType::VARCHAR) ||
           (postgres::isCatalogType(expression.return_type) && source == LogicalType::VARCHAR);
  });
}

bool setsSeed(LogicalOperator& op) {
  return anyExpression(op, [](const Expression& expression) { return scalarFunctionOf(expression) == "setseed"; });
}

}  // namespace

void Bound::project(Exprs columns, const vector<LogicalType>& types) {
  for (idx_t index = 0; index < types.size(); ++index)
    columns[index] =
        duckdb::BoundCastExpression::AddCastToType(binder->context, std::move(columns[index]), types[index]);
  insertAbove(plan, make_uniq<duckdb::LogicalProjection>(binder->GenerateTableIndex(), std::move(columns)));
}

PlanRunner::PlanRunner(SessionParts session, Cluster& cluster, const JobSettings& settings, StatementContext statement,
                       const string& script)
    : session_(session), cluster_(cluster), settings_(settings), statement_(statement), script_(script) {}

PlanRunner::PlanRunner(const PlanRunner& other, Cluster& cluster)
    : PlanRunner(other.session_, cluster, other.settings_, other.statement_, other.script_) {}

Bound PlanRunner::bind(unique_ptr<duckdb::SQLStatement> statement, const Arguments& arguments) {
  duckdb::Planner planner(client());
  planner.parameter_data = arguments;
  planner.CreatePlan(std::move(statement));
  const bool lacksArguments = planner.properties.parameter_count > 0 || !planner.value_map.empty();
  if (!planner.plan || (lacksArguments && arguments.empty())) {
    throw Error(ErrorKind::User,
                "outside a PREPARE, parameters must have names, as in $day, and values, as in --param day=VALUE");
  }
  // This refuses a write in a read-only transaction.
  for (const auto& [name, identity] : planner.properties.modified_databases) {
    duckdb::AttachedDatabase& database = *duckdb::DatabaseManager::Get(client()).GetDatabase(client(), name);
    // DuckDB would let a transaction write to only one catalog.
    if (!lake::isLake(database.GetCatalog())) duckdb::MetaTransaction::Get(client()).ModifyDatabase(database);
  }
  return {planner.binder, std::move(planner.plan), planner.names};
}

Bound PlanRunner::bind(const string& sql) { return bind(parseOwnSql(sql)); }

Plan PlanRunner::optimise(Bound bound) {
  TableScans::Measure measure;
  if (anyOperator(*bound.plan, needsStatistics))
    measure = [&](const StoredRows& rows) { return measureIntegers(rows); };
  session_.lake.scans().redirect(session_.scans, *bound.binder, bound.plan, cluster_);
  session_.scans.redirect(*bound.binder, bound.plan, measure);
  Plan plan = optimiseSoundly(*bound.binder, std::move(bound.plan));
  plan->ResolveOperatorTypes();
  if (anyOperator(*plan, setsSeed)) {
    warnUser("NO_EFFECT",
             "setseed has no effect on later queries: each task draws its own random numbers. For a "
             "repeatable choice of rows, use hash(key)");
  }
  isDeterministic_ = isDeterministic_ && bobbin::isDeterministic(client(), *plan);
  if (!cluster_.isDryRun()) session_.sequences.draw(*this, *bound.binder, plan);
  return plan;
}

ColumnStatistics PlanRunner::measureIntegers(const StoredRows& rows) {
  std::vector<idx_t> columns;
  std::vector<string> bounds;
  for (idx_t column = 0; column < rows.types.size(); ++column) {
    if (!rows.types[column].IsIntegral()) continue;
    columns.push_back(column);
    bounds.push_back(fmt::format("coalesce(min(c{0}), 0), coalesce(max(c{0}), 0)", column));
  }
  if (columns.empty()) return {};
  const vector<vector<Value>> found =
      fetch(bind(fmt::format("SELECT {} FROM {}", join(bounds, ", "), session_.scans.lend({rows.blocks, rows.types}))));
  ColumnStatistics statistics;
  for (idx_t index = 0; index < columns.size(); ++index) {
    const LogicalType& type = rows.types[columns[index]];
    const auto bound = [&](idx_t at) { return (found.empty() ? Value(0) : found[0][at]).DefaultCastAs(type); };
    duckdb::BaseStatistics range = duckdb::BaseStatistics::CreateUnknown(type);
    // A dry run knows no bounds, and bounds that it made up would have the optimizer drop parts of the plan.
    duckdb::NumericStats::SetMin(range, bound(2 * index));
    duckdb::NumericStats::SetMax(range, found.empty() ? Value::MaximumValue(type) : bound((2 * index) + 1));
    statistics[columns[index]] = range.ToUnique();
  }
  return statistics;
}

CutContext PlanRunner::contextFor(duckdb::Binder& binder) {
  constexpr size_t kLongestScriptShipped = 32 * kKiB;
  Engine& engine = session_.engine;
  SessionState state{settingsForRunners(), {}, engine.now(), script_.size() <= kLongestScriptShipped ? script_ : ""};
  for (const string& name : state.settingNames) state.settingValues.push_back(engine.setting(name));
  std::ranges::copy(engine.files().storages().secretsInForce(), std::back_inserter(state.secrets));
  return {engine, binder, cluster_, settings_, statement_, state, isDeterministic_};
}

void PlanRunner::continueAt(BlockId next, bool wereDeterministic) {
  statement_.firstBlock = next;
  isDeterministic_ = isDeterministic_ && wereDeterministic;
}

shared_ptr<StoredBlock> PlanRunner::run(Bound bound, Destination destination) {
  const shared_ptr<duckdb::Binder> binder = bound.binder;
  return runOptimised(*binder, optimise(std::move(bound)), std::move(destination));
}

shared_ptr<StoredBlock> PlanRunner::runOptimised(duckdb::Binder& binder, Plan plan, Destination destination) {
  if (session_.client && anyOperator(*plan, namesObjects)) {
    throw duckdb::NotImplementedException(
        "regclass, regtype, format_type and the functions in pg_type work only in small queries of the catalog alone");
  }
  shared_ptr<StoredBlock> last = Cutter(contextFor(binder), std::move(plan)).run(std::move(destination));
  statement_.firstBlock = last->id + 1;
  return last;
}

vector<vector<Value>> PlanRunner::fetch(Bound bound) {
  const shared_ptr<duckdb::Binder> binder = bound.binder;
  Plan plan = optimise(std::move(bound));
  vector<vector<Value>> rows;
  if (anyOperator(*plan, [](LogicalOperator& op) { return op.type == Op::LOGICAL_GET; })) {
    const auto block = runOptimised(*binder, std::move(plan), {.collect = Collect::ForScript});
    if (cluster_.isDryRun()) return rows;
    forEachRow(block->output.value().collectedPath, block->types,
               [&](const vector<Value>& row) { rows.push_back(row); });
    return rows;
  }
  const auto result = session_.engine.run(std::move(plan));
  for (const duckdb::ColumnDataRow& row : result->Collection().Rows()) {
    rows.emplace_back();
    while (rows.back().size() < result->ColumnCount()) rows.back().push_back(row.GetValue(rows.back().size()));
  }
  return rows;
}

bool PlanRunner::answerHere(Plan plan, LocalQuery kind, const Destination& destination) {
  Engine& engine = session_.engine;
  if (!prepareConstantQuery(engine, plan, kind)) return false;
  const bool isDiscarded = destination.kind == OutputSpec::Kind::Discard;
  std::optional<ConstantResult> result = ConstantResult();
  if (!cluster_.isDryRun() && isDiscarded) {
    engine.run(std::move(plan));
  } else if (!cluster_.isDryRun()) {
    result = renderConstantQuery(engine, std::move(plan), destination.clientFormats);
  }
  if (!result) return false;
  const BlockId id = statement_.firstBlock++;
  cluster_.submit(
      {.id = id,
       .statement = statement_.index,
       .collect = destination.collect,
       .collectHeader = destination.collectHeader,
       .description = {.operators = "computed in the planner", .output = isDiscarded ? "discarded" : "result"},
       .isDeterministic = isDeterministic_,
       .plannerPages = std::move(result->pages),
       .plannerRows = result->rows},
      {.block = id});
  cluster_.await(id);
  return true;
}

}  // namespace bobbin
