#include "planner/lake/procedures.h"

#include "common/text.h"
#include "duckdb/parser/expression/list.hpp"
#include "duckdb/parser/query_node/select_node.hpp"
#include "duckdb/parser/statement/call_statement.hpp"
#include "duckdb/parser/statement/select_statement.hpp"
#include "planner/lake/adoption.h"
#include "planner/lake/data_writer.h"
#include "planner/lake/duck_catalog.h"
#include "planner/lake/table_functions.h"
#include "planner/lake/types.h"
#include "planner/script.h"
#include "tables/iceberg/upkeep.h"

namespace bobbin::lake {
namespace {

constexpr int64_t kDayMs = int64_t{24} * 3600 * 1000;

struct Call {
  PlanRunner& runner;
  Transaction& transaction;
  string tableText;
  /// NULL if it was left out.
  Value argument;

  iceberg::Name table() const { return tableNamed(runner.client(), tableText); }
  int64_t timeMs(int64_t daysAgoByDefault) const {
    if (argument.IsNull()) return iceberg::nowMs() - (daysAgoByDefault * kDayMs);
    return millisecondsOf(runner.client(), argument);
  }
};

std::vector<iceberg::DataFile> filesToCompact(const TableRows& rows) {
  constexpr int64_t kSmallFileBytes = 32 * kMiB;
  const iceberg::Metadata& table = rows.state->metadata;
  std::map<string, int64_t> lastDeletes;
  int64_t lastGlobalDelete = -1;
  for (const iceberg::DataFile& file : rows.state->deleteFiles(*rows.files)) {
    int64_t& last =
        std::ranges::all_of(file.partition, iceberg::isNone) ? lastGlobalDelete : lastDeletes[partitionNameOf(file)];
    last = std::max(last, file.sequence);
  }
  std::vector<iceberg::DataFile> files = rows.state->dataFiles(*rows.files, {});
  std::map<string, int> smallFiles;
  for (const iceberg::DataFile& file : files) smallFiles[partitionNameOf(file)] += file.bytes < kSmallFileBytes ? 1 : 0;
  std::erase_if(files, [&](const iceberg::DataFile& file) {
    const string partition = partitionNameOf(file);
    const bool mayHaveDeletes = file.sequence <= lastGlobalDelete ||
                                (lastDeletes.contains(partition) && file.sequence <= lastDeletes[partition]);
    return !mayHaveDeletes && file.specId == table.specId() &&
           (file.bytes >= kSmallFileBytes || smallFiles[partition] < 2);
  });
  return files;
}

void compact(const Call& call) {
  const iceberg::Name name = call.table();
  call.transaction.write(name);
  const TableRows rows = presentRows(call.transaction, name);
  const std::vector<iceberg::DataFile> files = filesToCompact(rows);
  if (files.empty() && rows.state->deleteFiles(*rows.files).empty()) return;
  if (!files.empty())
    writeRows(call.runner, name,
              call.runner.bind("SELECT * EXCLUDE (id) FROM " + call.runner.session().lake.scans().rowsOf(rows, files)));
  iceberg::TableChange& table = call.transaction.write(name);
  removeFiles(table, files);
  table.onlyCompacts = true;
  table.mergesManifests = true;
}

void expireSnapshots(const Call& call) {
  constexpr int64_t kDaysKept = 5;
  iceberg::TableChange& table = call.transaction.write(call.table());
  iceberg::requireOwnFiles(table.base);
  table.expireBeforeMs = call.timeMs(kDaysKept);
}

void rollBackTo(const Call& call) {
  const iceberg::Name name = call.table();
  const int64_t id = call.argument.CastAs(call.runner.client(), LogicalType::BIGINT).GetValue<int64_t>();
  if (!call.transaction.withHistory(name).metadata.snapshot(id))
    iceberg::refuse("{} has no snapshot {}", name.shown(), id);
  call.transaction.write(name).rollbackTo = id;
}

void rewriteManifests(const Call& call) {
  iceberg::TableChange& table = call.transaction.write(call.table());
  table.mergesManifests = table.base.currentSnapshot().has_value();
}

void removeOrphanFiles(const Call& call) {
  constexpr int64_t kDaysKept = 3;
  const iceberg::Name name = call.table();
  iceberg::requireOwnFiles(call.transaction.write(name).base);
  const int64_t before = call.timeMs(kDaysKept);
  if (before > iceberg::nowMs() - kDayMs)
    iceberg::refuse("older_than must be at least a day ago, since newer files may belong to a write in progress");
  if (!call.runner.cluster().isDryRun())
    call.transaction.files().remove(
        iceberg::orphansOf(call.transaction.files(), call.transaction.withHistory(name), before));
}

struct Procedure {
  const char* name;
  /// The one after the table, if any.
  std::string_view parameter;
  bool needsIt;
  void (*run)(const Call&);
};

constexpr std::array kProcedures{
    Procedure{"add_files", "path", true,
              [](const Call& call) { adoptFiles(call.runner, call.tableText, call.argument.ToString()); }},
    Procedure{"compact", "", false, compact},
    Procedure{"expire_snapshots", "older_than", false, expireSnapshots},
    Procedure{"remove_orphan_files", "older_than", false, removeOrphanFiles},
    Procedure{"rewrite_manifests", "", false, rewriteManifests},
    Procedure{"rollback_to", "snapshot_id", true, rollBackTo}};

const Procedure* procedureCalledBy(const duckdb::SQLStatement& statement) {
  if (statement.type != duckdb::StatementType::CALL_STATEMENT) return nullptr;
  const duckdb::ParsedExpression& function = *statement.Cast<duckdb::CallStatement>().function;
  if (function.type != ExpressionType::FUNCTION) return nullptr;
  const auto* found = std::ranges::find(kProcedures, toLower(function.Cast<duckdb::FunctionExpression>().function_name),
                                        &Procedure::name);
  return found == kProcedures.end() ? nullptr : found;
}

vector<Value> argumentsOf(PlanRunner& runner, const Procedure& procedure, const duckdb::FunctionExpression& call,
                          const Arguments& parameters) {
  const auto refuse = [&] {
    throw duckdb::BinderException("%s takes a table's name%s%s, and no NULL", procedure.name,
                                  procedure.parameter.empty() ? ""
                                  : procedure.needsIt         ? " and "
                                                              : " and perhaps ",
                                  string(procedure.parameter));
  };
  if (call.children.size() < (procedure.needsIt ? 2 : 1) ||
      call.children.size() > (procedure.parameter.empty() ? 1 : 2))
    refuse();
  unique_ptr<duckdb::SQLStatement> query = parseOwnSql("SELECT 1");
  auto& values = query->Cast<duckdb::SelectStatement>().node->Cast<duckdb::SelectNode>().select_list;
  values.clear();
  for (const auto& argument : call.children) {
    const bool hasEqualsSign = argument->type == ExpressionType::COMPARE_EQUAL;
    const string name =
        hasEqualsSign ? argument->Cast<duckdb::ComparisonExpression>().left->ToString() : argument->alias;
    if (!name.empty() && (values.empty() || toLower(name) != procedure.parameter)) refuse();
    values.push_back((hasEqualsSign ? argument->Cast<duckdb::ComparisonExpression>().right : argument)->Copy());
  }
  const vector<vector<Value>> rows = runner.fetch(runner.bind(std::move(query), parameters));
  if (rows.empty()) return {};
  if (std::ranges::any_of(rows[0], &Value::IsNull)) refuse();
  return rows[0];
}

}  // namespace

bool callsProcedure(const duckdb::SQLStatement& statement) { return procedureCalledBy(statement) != nullptr; }

void runProcedure(PlanRunner& runner, const duckdb::SQLStatement& call, const Arguments& arguments) {
  const Procedure& procedure = *procedureCalledBy(call);
  Session& lake = runner.session().lake;
  if (lake.statement.isInBlock || lake.hasWrites())
    throw duckdb::TransactionException("%s cannot run inside a transaction, or after another write in the same query",
                                       procedure.name);
  if (!lake.mayWrite()) return;
  runner.cluster().expectWork();
  const vector<Value> values = argumentsOf(
      runner, procedure, call.Cast<duckdb::CallStatement>().function->Cast<duckdb::FunctionExpression>(), arguments);
  // A dry run cannot tell what a query gives.
  if (values.empty()) return;
  procedure.run({runner, lake.transaction(), values[0].ToString(), values.size() > 1 ? values[1] : Value()});
  lake.statement.commitsAtOnce = !runner.cluster().isDryRun();
}

}  // namespace bobbin::lake
