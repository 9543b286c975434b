#include "planner/planner_session.h"

#include <fmt/format.h>

#include <numeric>

#include "common/frame.h"
#include "common/log.h"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/main/client_config.hpp"
#include "duckdb/optimizer/optimizer.hpp"
#include "duckdb/parser/constraints/not_null_constraint.hpp"
#include "duckdb/parser/parsed_data/create_type_info.hpp"
#include "duckdb/parser/statement/create_statement.hpp"
#include "duckdb/parser/statement/set_statement.hpp"
#include "duckdb/planner/expression/bound_cast_expression.hpp"
#include "duckdb/planner/operator/logical_create.hpp"
#include "duckdb/planner/operator/logical_create_table.hpp"
#include "duckdb/planner/operator/logical_insert.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "duckdb/planner/planner.hpp"
#include "engine/cell_kind.h"
#include "engine/errors.h"
#include "engine/lenient_reading.h"
#include "engine/page_codec.h"
#include "engine/scan/csv_diagnosis.h"
#include "engine/scan/error_lines.h"
#include "planner/constant_query.h"
#include "planner/copy_to.h"
#include "planner/cut/cutter.h"
#include "planner/cut/determinism.h"
#include "planner/cut/plan_size.h"
#include "planner/query_settings.h"

namespace bobbin {

using duckdb::Binder;
using duckdb::SetStatement;
using duckdb::SQLStatement;
using duckdb::StatementType;

namespace {

/// Whether the step may read data, and so must be planned. The rest only change the session.
bool needsPlanning(const SQLStatement& step) {
  if (step.type == StatementType::SET_STATEMENT) {
    return step.Cast<SetStatement>().scope == duckdb::SetScope::VARIABLE &&
           step.Cast<SetStatement>().set_type == duckdb::SetType::SET;
  }
  if (step.type != StatementType::CREATE_STATEMENT) return step.type != StatementType::DROP_STATEMENT;
  const duckdb::CreateInfo& info = *step.Cast<duckdb::CreateStatement>().info;
  return (info.type == duckdb::CatalogType::TABLE_ENTRY && info.Cast<duckdb::CreateTableInfo>().query) ||
         (info.type == duckdb::CatalogType::TYPE_ENTRY && info.Cast<duckdb::CreateTypeInfo>().query);
}

bool isQuery(const Statement& statement) { return statement.steps.back()->type == StatementType::SELECT_STATEMENT; }

bool isWrite(const Statement& statement) {
  const SQLStatement& last = *statement.steps.back();
  return last.type == StatementType::COPY_STATEMENT && !last.Cast<duckdb::CopyStatement>().info->is_from;
}

void castTo(ClientContext& context, Binder& binder, Plan& plan, Exprs columns, const vector<LogicalType>& types) {
  for (idx_t index = 0; index < columns.size(); ++index)
    columns[index] = duckdb::BoundCastExpression::AddCastToType(context, std::move(columns[index]), types[index]);
  insertAbove(plan, make_uniq<duckdb::LogicalProjection>(binder.GenerateTableIndex(), std::move(columns)));
}

LogicalType enumOf(const vector<Value>& values) {
  Vector labels(LogicalType::VARCHAR, values.size());
  std::set<string> seen;
  for (const Value& value : values) {
    if (!value.IsNull() && seen.insert(duckdb::StringValue::Get(value)).second) labels.SetValue(seen.size() - 1, value);
  }
  return LogicalType::ENUM(labels, seen.size());
}

}  // namespace

PlannerSession::PlannerSession(Engine& engine, Cluster& cluster)
    : engine_(engine), cluster_(cluster), tables_(engine.context()) {}

void PlannerSession::explainingErrors(const std::function<void()>& work) {
  engine_.files().forgetPins();
  try {
    work();
  } catch (const std::exception& error) {
    Failure failure = failureOf(error, script_);
    vector<Fragment> opened;
    for (const string& path : engine_.files().pinnedPaths()) opened.push_back({path});
    if (failure.kind == ErrorKind::User)
      failure.message = withLineInWholeFile(failure.message, opened, engine_.files()) + hintsOnCsvFiles();
    throw Error(failure);
  }
}

std::vector<std::string> PlannerSession::parse(JobId job, const JobSpec& spec) {
  job_ = std::move(job);
  script_.clear();
  explainingErrors([&] {
    settings_ = JobSettings::parse(spec.settings);
    if (settings_.lenientReading) engine_.set(kLenientReading, Value(true));
    script_ = bindParameters(spec.sql, spec.params);
    statements_ = parseScript(script_);
  });
  resultIndex_.reset();
  std::vector<std::string> texts;
  for (const Statement& statement : statements_) {
    if (isQuery(statement)) resultIndex_ = texts.size();
    texts.push_back(statement.text);
  }
  return texts;
}

StatementOutcome PlannerSession::run(const RunStatement& request) {
  statement_ = request.context;
  isDeterministic_ = true;
  const Statement& statement = statements_.at(statement_.index);
  const bool isSkipped = request.isRepeat && (isQuery(statement) || isWrite(statement));
  StatementOutcome outcome;
  const auto runSteps = [&] {
    vector<Change> changes;
    for (const auto& step : statement.steps) {
      if (isSkipped) break;
      const bool givesResult = statement_.index == resultIndex_;
      changes.push_back(needsPlanning(*step) ? runStep(*step, givesResult, outcome) : Change{Change::Kind::RunHere});
      apply(changes.back(), *step);
    }
    const auto isNone = [](const Change& change) { return change.kind == Change::Kind::None; };
    if (!std::ranges::all_of(changes, isNone)) {
      outcome.sessionChange = pack(changes);
      requireFitsInPlan(outcome.sessionChange.size(), "what the statement defines");
      outcome.inputsDigest = digestOfInputs();
    }
    outcome.tableBlocks = tables_.liveBlocks();
  };
  explainingErrors([&] { engine_.transact(statement_.now, runSteps); });
  return outcome;
}

void PlannerSession::restore(const RestoreStatement& request) {
  const Statement& statement = statements_.at(request.index);
  const auto applyChanges = [&] {
    vector<Change> changes;
    unpack(engine_.context(), request.sessionChange, changes);
    for (idx_t step = 0; step < changes.size(); ++step) apply(changes[step], *statement.steps[step]);
  };
  explainingErrors([&] { engine_.transact(wallNow(), applyChanges); });
}

string PlannerSession::digestOfInputs() {
  if (!isDeterministic_) return "";
  JobFileSystem& files = engine_.files();
  const vector<string> paths = files.pinnedPaths();
  if (paths.empty()) return kDigestOfNoInputs;
  uint64_t digest = 0;
  for (const string& path : paths) digest = checksum(files.pin(path).version, checksum(path, digest));
  return fmt::format("{:016x}", digest);
}

PlannerSession::Bound PlannerSession::bind(unique_ptr<SQLStatement> statement) {
  duckdb::Planner planner(engine_.context());
  planner.CreatePlan(std::move(statement));
  if (!planner.plan || planner.properties.parameter_count > 0 || !planner.value_map.empty()) {
    throw Error(ErrorKind::User, "parameters must have names, as in $day, and values, as in --param day=VALUE");
  }
  const bool isConstant = readsOnlyConstants(*planner.plan);
  tables_.redirectScans(planner.plan);
  Plan plan = duckdb::Optimizer(*planner.binder, engine_.context()).Optimize(std::move(planner.plan));
  plan->ResolveOperatorTypes();
  isDeterministic_ = isDeterministic_ && isDeterministic(engine_.context(), *plan);
  return {planner.binder, std::move(plan), planner.names, isConstant};
}

PlannerSession::Change PlannerSession::runStep(const SQLStatement& step, bool givesResult, StatementOutcome& outcome) {
  unique_ptr<SQLStatement> statement = step.Copy();
  const CopyExtras extras = step.type == StatementType::COPY_STATEMENT
                                ? takeCopyExtras(statement->Cast<duckdb::CopyStatement>())
                                : CopyExtras{};
  Bound bound = bind(std::move(statement));
  switch (bound.plan->type) {
    case Op::LOGICAL_CREATE_TABLE:
      return createTable(std::move(bound));
    case Op::LOGICAL_INSERT:
      return insert(std::move(bound));
    case Op::LOGICAL_SET:
    case Op::LOGICAL_CREATE_TYPE:
      return computeValues(step, std::move(bound));
    case Op::LOGICAL_COPY_TO_FILE:
      outcome.commit = stageCopy(contextFor(*bound.binder), job_, std::move(bound.plan), extras);
      break;
    default:
      query(step, std::move(bound), givesResult, outcome);
  }
  return {};
}

CutContext PlannerSession::contextFor(Binder& binder) {
  constexpr size_t kLongestScriptShipped = 32 * kKiB;
  SessionState session{
      settingsForRunners(), {}, statement_.now, script_.size() <= kLongestScriptShipped ? script_ : ""};
  for (const string& name : session.settingNames) session.settingValues.push_back(engine_.setting(name));
  return {engine_, binder, cluster_, settings_, statement_, session, isDeterministic_};
}

shared_ptr<StoredBlock> PlannerSession::runOnCluster(Binder& binder, Plan plan, Destination destination) {
  shared_ptr<StoredBlock> last = Cutter(contextFor(binder), std::move(plan)).run(std::move(destination));
  statement_.firstBlock = last->id + 1;
  return last;
}

void PlannerSession::query(const SQLStatement& step, Bound bound, bool givesResult, StatementOutcome& outcome) {
  Destination destination{OutputSpec::Kind::Discard};
  if (givesResult) {
    std::vector<ResultColumn> columns;
    for (const LogicalType& type : bound.plan->types)
      columns.push_back({bound.names[columns.size()], type.ToString(), cellKindOf(type)});
    destination = {
        .kind = OutputSpec::Kind::Result, .collect = Collect::ForScript, .collectHeader = encodeColumns(columns)};
  }
  if (!bound.readsOnlyConstants) {
    runOnCluster(*bound.binder, std::move(bound.plan), std::move(destination));
  } else if (!answerHere(std::move(bound.plan), destination)) {
    Bound again = bind(step.Copy());
    runOnCluster(*again.binder, std::move(again.plan), std::move(destination));
  }
  if (givesResult) outcome.result = statement_.firstBlock - 1;
}

bool PlannerSession::answerHere(Plan plan, const Destination& destination) {
  if (!prepareConstantQuery(engine_, plan)) return false;
  const bool isDiscarded = destination.kind == OutputSpec::Kind::Discard;
  std::optional<ConstantResult> result = ConstantResult();
  if (!cluster_.isDryRun() && isDiscarded) {
    engine_.run(std::move(plan));
  } else if (!cluster_.isDryRun()) {
    result = renderConstantQuery(engine_, std::move(plan));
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

PlannerSession::Change PlannerSession::createTable(Bound bound) {
  duckdb::CreateTableInfo& info = bound.plan->Cast<duckdb::LogicalCreateTable>().info->Base();
  const TableName name{info.catalog, info.schema, info.table};
  info.query.reset();
  // With no rows to add, creating it does nothing or says that it exists.
  if (info.on_conflict != duckdb::OnCreateConflict::REPLACE_ON_CONFLICT && tables_.exists(name))
    return {Change::Kind::CreateEntry, info.Copy()};
  Plan rows = std::move(bound.plan->children[0]);
  castTo(engine_.context(), *bound.binder, rows, columnsOf(*rows), info.columns.GetColumnTypes());
  const BlockOutput output = runOnCluster(*bound.binder, std::move(rows), {})->output.value();
  return {Change::Kind::CreateEntry,
          info.Copy(),
          name,
          output.block,
          output.rows,
          {output.taskBytes.begin(), output.taskBytes.end()}};
}

PlannerSession::Change PlannerSession::insert(Bound bound) {
  auto& insert = bound.plan->Cast<duckdb::LogicalInsert>();
  duckdb::TableCatalogEntry& table = insert.table;
  Plan rows = std::move(insert.children[0]);
  const Exprs given = columnsOf(*rows);
  Exprs columns;
  for (const duckdb::ColumnDefinition& column : table.GetColumns().Physical()) {
    const idx_t source = insert.column_index_map.empty() ? columns.size() : insert.column_index_map[column.Physical()];
    columns.push_back(
        (source == duckdb::DConstants::INVALID_INDEX ? insert.bound_defaults[column.StorageOid()] : given[source])
            ->Copy());
  }
  Destination destination{.notNull = vector<string>(columns.size())};
  for (const auto& constraint : table.GetConstraints()) {
    const duckdb::LogicalIndex column = constraint->Cast<duckdb::NotNullConstraint>().index;
    destination.notNull[column.index] = table.name + "." + table.GetColumn(column).Name();
  }
  castTo(engine_.context(), *bound.binder, rows, std::move(columns), table.GetTypes());
  // A default may be `random()`, and only now is part of the plan.
  isDeterministic_ = isDeterministic_ && isDeterministic(engine_.context(), *rows);
  const BlockOutput output = runOnCluster(*bound.binder, std::move(rows), std::move(destination))->output.value();
  return {Change::Kind::Insert, nullptr,     {table.ParentCatalog().GetName(), table.schema.name, table.name},
          output.block,         output.rows, {output.taskBytes.begin(), output.taskBytes.end()}};
}

PlannerSession::Change PlannerSession::computeValues(const SQLStatement& step, Bound bound) {
  Plan rows = std::move(bound.plan->children[0]);
  const vector<LogicalType> types = rows->types;
  vector<Value> values;
  if (anyOperator(*rows, [](LogicalOperator& op) { return op.type == Op::LOGICAL_GET; })) {
    const auto block = runOnCluster(*bound.binder, std::move(rows), {.collect = Collect::ForScript});
    // Later statements cannot be explained without the value.
    if (cluster_.isDryRun()) return {Change::Kind::RunHere};
    forEachRow(block->output.value().collectedPath, types, [&](const vector<Value>& row) { values.push_back(row[0]); });
  } else {
    const auto result = engine_.run(std::move(rows));
    for (idx_t row = 0; row < result->RowCount(); ++row) values.push_back(result->GetValue(0, row));
  }
  if (step.type == StatementType::SET_STATEMENT) {
    if (values.size() > 1)
      throw duckdb::InvalidInputException("a variable can hold only one value, but its expression gave %llu",
                                          values.size());
    return {.kind = Change::Kind::SetVariable, .value = values.empty() ? Value(types[0]) : values[0]};
  }
  unique_ptr<duckdb::CreateInfo> entry = std::move(bound.plan->Cast<duckdb::LogicalCreate>().info);
  entry->Cast<duckdb::CreateTypeInfo>().type = enumOf(values);
  return {Change::Kind::CreateEntry, std::move(entry)};
}

void PlannerSession::apply(const Change& change, const SQLStatement& step) {
  if (change.kind == Change::Kind::RunHere) {
    engine_.runUnlocked(step.Copy());
  } else if (change.kind == Change::Kind::SetVariable) {
    duckdb::ClientConfig::GetConfig(engine_.context()).SetUserVariable(step.Cast<SetStatement>().name, change.value);
  } else if (change.kind == Change::Kind::CreateEntry) {
    auto create = make_uniq<duckdb::CreateStatement>();
    create->info = change.entry->Copy();
    engine_.run(unique_ptr<SQLStatement>(std::move(create)));
  }
  if (change.taskBytes.empty()) return;
  const uint64_t bytes = std::reduce(change.taskBytes.begin(), change.taskBytes.end());
  tables_.append(
      change.table,
      make_shared_ptr<StoredBlock>(StoredBlock{
          change.block, {}, Order::AsRead, BlockOutput{change.block, change.rows, {bytes}, change.taskBytes}}));
}

string PlannerSession::hintsOnCsvFiles() {
  constexpr size_t kMostFiles = 10;
  constexpr uint64_t kBytesExamined = 256 * kKiB;
  string hints;
  size_t examined = 0;
  for (const string& path : engine_.files().pinnedPaths()) {
    const string extension = duckdb::StringUtil::Lower(fs::path(path).extension());
    if ((extension != ".csv" && extension != ".tsv" && extension != ".txt") || ++examined > kMostFiles) continue;
    try {
      const std::unique_ptr<ObjectReader> file = engine_.files().openObject(path);
      string start(std::min(file->info().size, kBytesExamined), '\0');
      file->readAt(start, 0);
      for (const string& finding : diagnoseCsv(start, start.size() == file->info().size)) {
        hints += fmt::format("\nIn \"{}\", {} in read_csv.", path, finding);
      }
    } catch (const std::exception& error) {
      log::warn("cannot examine a CSV file for hints", {{"job", job_}, {"path", path}, {"error", error.what()}});
    }
  }
  if (!hints.empty()) hints = "\n\nThe cause may be an untidy CSV file." + hints;
  for (const string& hint : engine_.files().hints()) hints += "\n\nThe cause may be that " + hint + ".";
  return hints;
}

}  // namespace bobbin
