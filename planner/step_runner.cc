#include "planner/step_runner.h"

#include <fmt/format.h>

#include <set>

#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/parser/parsed_data/create_type_info.hpp"
#include "duckdb/parser/statement/list.hpp"
#include "duckdb/planner/operator/logical_create.hpp"
#include "duckdb/planner/operator/logical_create_table.hpp"
#include "engine/cell_kind.h"
#include "engine/postgres/types.h"
#include "planner/alter_table.h"
#include "planner/lake/definitions.h"
#include "planner/lake/duck_catalog.h"
#include "planner/lake/procedures.h"
#include "planner/lake/target.h"
#include "planner/observed_cluster.h"
#include "planner/postgres/client_session.h"
#include "planner/script_table_target.h"
#include "planner/sql_text.h"
#include "planner/statement_kinds.h"

namespace bobbin {

using duckdb::SQLStatement;
using duckdb::StatementType;

namespace {

/// Whether the step may read data, and so must be planned. The rest only change the session.
bool needsPlanning(const SQLStatement& step) {
  switch (step.type) {
    case StatementType::SET_STATEMENT: {
      const auto& set = step.Cast<duckdb::SetStatement>();
      return set.scope == duckdb::SetScope::VARIABLE && set.set_type == duckdb::SetType::SET;
    }
    case StatementType::CREATE_STATEMENT: {
      const duckdb::CreateInfo& info = *step.Cast<duckdb::CreateStatement>().info;
      return info.type == duckdb::CatalogType::TABLE_ENTRY ||
             (info.type == duckdb::CatalogType::TYPE_ENTRY && info.Cast<duckdb::CreateTypeInfo>().query);
    }
    case StatementType::ALTER_STATEMENT:
    case StatementType::ATTACH_STATEMENT:
    case StatementType::DETACH_STATEMENT:
    case StatementType::DROP_STATEMENT:
    case StatementType::PREPARE_STATEMENT:
    case StatementType::TRANSACTION_STATEMENT:
      return false;
    default:
      return true;
  }
}

const duckdb::CreateIndexInfo* indexCreatedBy(const SQLStatement& step) {
  if (step.type != StatementType::CREATE_STATEMENT) return nullptr;
  const duckdb::CreateInfo& info = *step.Cast<duckdb::CreateStatement>().info;
  return info.type == duckdb::CatalogType::INDEX_ENTRY ? &info.Cast<duckdb::CreateIndexInfo>() : nullptr;
}

LogicalType enumOf(const vector<vector<Value>>& rows) {
  Vector labels(LogicalType::VARCHAR, rows.size());
  std::set<string> seen;
  for (const vector<Value>& row : rows) {
    if (!row[0].IsNull() && seen.insert(duckdb::StringValue::Get(row[0])).second)
      labels.SetValue(seen.size() - 1, row[0]);
  }
  return LogicalType::ENUM(labels, seen.size());
}

}  // namespace

void StepRunner::run(const SQLStatement& step, bool givesResult) {
  const auto runHere = [&] { changeSession_({StepChange::Kind::RunHere}); };
  if (hasNoEffect(step)) return warnOfNoEffect(step);
  if (step.type == StatementType::EXPLAIN_STATEMENT) return explain(step, givesResult);
  if (lake::define(runner_, step)) return;
  if (step.type == StatementType::ALTER_STATEMENT)
    return alterTable(runner_, *step.Cast<duckdb::AlterStatement>().info, runHere);
  if (const duckdb::CreateIndexInfo* index = indexCreatedBy(step)) return createIndex(runner_, *index, runHere);
  postgres::ClientSession* client = runner_.session().client;
  if ((client || runner_.session().lake.hasCatalog()) && createsView(step)) return createView(step);
  // The listener keeps a connection's transaction. It sends a COMMIT only to have the changes to `lake` made.
  if (client && step.type == StatementType::TRANSACTION_STATEMENT) return;
  if (!needsPlanning(step)) return runHere();
  Invocation invocation = resolveInvocation(runner_.client(), step);
  if (client && invocation.arguments.empty()) invocation.arguments = client->arguments(*invocation.statement);
  if (lake::callsProcedure(*invocation.statement))
    return lake::runProcedure(runner_, *invocation.statement, invocation.arguments);
  runPlanned(std::move(invocation), givesResult);
}

void StepRunner::reportChange(string verb, uint64_t rows) {
  if (runner_.session().client) outcome_.report = {std::move(verb), rows};
}

void StepRunner::createView(const SQLStatement& step) {
  const Bound bound = runner_.bind(step.Copy());
  auto& create = bound.plan->Cast<duckdb::LogicalCreate>();
  if (lake::isLake(create.schema->catalog)) return lake::createView(runner_, create.schema->name, *create.info);
  // It is kept as bound, since a session may get a new planner long after the view's files or tables have gone.
  changeSession_({StepChange::Kind::CreateEntry, std::move(create.info)});
}

void StepRunner::runPlanned(Invocation invocation, bool givesResult) {
  SQLStatement& statement = *invocation.statement;
  const CopyExtras extras = statement.type == StatementType::COPY_STATEMENT
                                ? takeCopyExtras(statement.Cast<duckdb::CopyStatement>())
                                : CopyExtras{};
  const auto bind = [&] { return runner_.bind(statement.Copy(), invocation.arguments); };
  Bound bound = bind();
  if (auto table = tableChangedBy(*bound.plan)) {
    const bool isInLake = lake::isLake(table->catalog);
    if (isInLake && !runner_.session().lake.mayWrite()) return;
    const auto change = [&](ChangeTarget&& target) { return changeRows(runner_, std::move(bound), target); };
    ChangedRows changed = isInLake ? change(lake::Target(runner_, *table)) : change(ScriptTableTarget(runner_, *table));
    // DuckDB makes a MERGE of ON CONFLICT.
    reportChange(statement.type == StatementType::INSERT_STATEMENT ? "INSERT" : changed.verb, changed.count);
    if (changed.returned) query(std::move(*changed.returned), givesResult);
    return;
  }
  switch (bound.plan->type) {
    case Op::LOGICAL_CREATE_TABLE:
      return createTable(std::move(bound));
    case Op::LOGICAL_SET:
    case Op::LOGICAL_CREATE_TYPE:
      return computeValues(std::move(bound));
    case Op::LOGICAL_COPY_TO_FILE:
      return copy(std::move(bound), extras, givesResult);
    default:
      return query(std::move(bound), givesResult, bind);
  }
}

void StepRunner::copy(Bound bound, CopyExtras extras, bool givesResult) {
  const shared_ptr<duckdb::Binder> binder = bound.binder;
  Plan plan = runner_.optimise(std::move(bound));
  const StagedCopy staged =
      stageCopy(runner_.contextFor(*binder), job_, std::move(plan), extras, runner_.session().reads);
  runner_.continueAt(staged.lastBlock + 1, true);
  outcome_.commit = staged.commit;
  reportChange("COPY", staged.rows);
  if (staged.commit) changeSession_({.kind = StepChange::Kind::Write, .value = staged.commit->target});
  if (staged.answer.empty() || !givesResult) return;
  const auto bind = [&] { return runner_.bind(staged.answer); };
  query(bind(), givesResult, bind);
}

void StepRunner::explain(const SQLStatement& step, bool givesResult) {
  const auto& explain = step.Cast<duckdb::ExplainStatement>();
  const bool analyzes = explain.explain_type == duckdb::ExplainType::EXPLAIN_ANALYZE;
  ObservedCluster observed(analyzes ? &runner_.cluster() : nullptr);
  PlanRunner inner(runner_, observed);
  string text;
  if (analyzes) {
    const WallMicros started = wallNow();
    StepRunner(inner, job_, outcome_, changeSession_).run(*explain.stmt, false);
    runner_.continueAt(observed.blocks.empty() ? inner.nextBlock() : observed.blocks.back().id + 1,
                       inner.isDeterministic());
    text = fmt::format("Total time: {:.3f} s\n", static_cast<double>(wallNow() - started) / 1e6);
  } else if (needsPlanning(*explain.stmt) && !hasNoEffect(*explain.stmt)) {
    const ScriptTables::Lists before = runner_.session().tables.lists();
    lake::Session& lake = runner_.session().lake;
    const iceberg::Changes lakeBefore = lake.hasCatalog() ? lake.transaction().changes() : iceberg::Changes();
    StatementOutcome unused;
    StepRunner(inner, job_, unused, [](const StepChange&) {}).run(*explain.stmt, true);
    runner_.session().tables.restore(before);
    if (lake.hasCatalog()) lake.transaction().changes() = lakeBefore;
  }
  const string sql = fmt::format("SELECT '{}' AS explain_key, {} AS explain_value",
                                 analyzes ? "analyzed_plan" : "physical_plan", quotedText(observed.describe() + text));
  outcome_.report.reset();
  const auto bind = [&] { return runner_.bind(sql); };
  query(bind(), givesResult, bind);
}

Destination StepRunner::resultOf(Bound& query) {
  Destination destination{.kind = OutputSpec::Kind::Result, .collect = Collect::ForScript};
  Exprs values = columnsOf(*query.plan);
  std::vector<ResultColumn> columns;
  for (const Expr& value : values)
    columns.push_back({query.names[columns.size()], value->return_type.ToString(), cellKindOf(value->return_type)});
  destination.collectHeader = encodeColumns(columns);
  const postgres::ClientSession* client = runner_.session().client;
  if (!client) return destination;

  destination.clientFormats = client->formatsFor(values.size());
  vector<LogicalType> shown;
  std::ranges::transform(query.plan->types, std::back_inserter(shown), postgres::shownTypeOf);
  if (shown != query.plan->types) query.project(std::move(values), shown);
  ClientReport& report = outcome_.report ? *outcome_.report : outcome_.report.emplace();
  report.columns.clear();
  for (idx_t column = 0; column < shown.size(); ++column)
    report.columns.push_back(postgres::describeColumn(query.names[column], shown[column]));
  return destination;
}

void StepRunner::query(Bound bound, bool givesResult, const std::function<Bound()>& again) {
  const auto destinationOf = [&](Bound& query) {
    return givesResult ? resultOf(query) : Destination{OutputSpec::Kind::Discard};
  };
  Destination destination = destinationOf(bound);
  const std::optional<LocalQuery> local = localKindOf(*bound.plan, runner_.session().client);
  // A second try would draw from a sequence twice.
  if (!again || !local || Sequences::areCalledBy(*bound.plan)) {
    runner_.run(std::move(bound), std::move(destination));
  } else if (!runner_.answerHere(runner_.optimise(std::move(bound)), *local, destination)) {
    bound = again();
    destination = destinationOf(bound);
    runner_.run(std::move(bound), std::move(destination));
  }
  if (givesResult) outcome_.result = runner_.nextBlock() - 1;
}

void StepRunner::createTable(Bound bound) {
  if (lake::isLake(bound.plan->Cast<duckdb::LogicalCreateTable>().schema.catalog)) {
    if (const std::optional<uint64_t> rows = lake::createTable(runner_, std::move(bound)))
      reportChange("SELECT", *rows);
    return;
  }
  ScriptTables& tables = runner_.session().tables;
  const Plan create = std::move(bound.plan);
  duckdb::BoundCreateTableInfo& created = *create->Cast<duckdb::LogicalCreateTable>().info;
  duckdb::CreateTableInfo& info = created.Base();
  const EntryName name{created.schema.catalog.GetName(), created.schema.name, info.table};
  // If it exists, creating it does nothing or says so.
  const bool isNew = info.on_conflict == duckdb::OnCreateConflict::REPLACE_ON_CONFLICT || !tables.find(name);
  StoredBlocks blocks;
  if (create->children.empty()) {
    changeSession_({StepChange::Kind::RunHere});
  } else {
    info.query.reset();
    bound.plan = std::move(create->children[0]);
    bound.project(columnsOf(*bound.plan), info.columns.GetColumnTypes());
    if (isNew) blocks.push_back(runner_.run(std::move(bound)));
    changeSession_({StepChange::Kind::CreateEntry, info.Copy()});
    if (isNew) reportChange("SELECT", blocks[0]->output.value().rows);
  }
  if (isNew) tables.set(name, blocks);
}

void StepRunner::computeValues(Bound bound) {
  const Plan parent = std::move(bound.plan);
  bound.plan = std::move(parent->children[0]);
  const LogicalType type = columnsOf(*bound.plan)[0]->return_type;
  const BlockId before = runner_.nextBlock();
  const vector<vector<Value>> rows = runner_.fetch(std::move(bound));
  // Later statements cannot be explained without the value.
  if (runner_.cluster().isDryRun() && runner_.nextBlock() != before) return changeSession_({StepChange::Kind::RunHere});
  if (parent->type == Op::LOGICAL_SET) {
    if (rows.size() > 1)
      throw duckdb::InvalidInputException("a variable can hold only one value, but its expression gave %llu",
                                          rows.size());
    return changeSession_({.kind = StepChange::Kind::SetVariable, .value = rows.empty() ? Value(type) : rows[0][0]});
  }
  unique_ptr<duckdb::CreateInfo> entry = std::move(parent->Cast<duckdb::LogicalCreate>().info);
  entry->Cast<duckdb::CreateTypeInfo>().type = enumOf(rows);
  changeSession_({StepChange::Kind::CreateEntry, std::move(entry)});
}

}  // namespace bobbin
