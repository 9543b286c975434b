#include "planner/planner_session.h"

#include <fmt/format.h>

#include "common/frame.h"
#include "common/log.h"
#include "duckdb/catalog/catalog.hpp"
#include "duckdb/main/client_config.hpp"
#include "duckdb/parser/parsed_data/create_view_info.hpp"
#include "duckdb/parser/statement/list.hpp"
#include "duckdb/transaction/meta_transaction.hpp"
#include "engine/errors.h"
#include "engine/lenient_reading.h"
#include "engine/scan/error_lines.h"
#include "engine/scan/untidy_files.h"
#include "engine/warnings.h"
#include "planner/cut/plan_size.h"
#include "planner/inquiry_cluster.h"
#include "planner/lake/procedures.h"
#include "planner/lexical/parameters.h"
#include "planner/statement_kinds.h"
#include "planner/step_runner.h"
#include "planner/target_checks.h"

namespace bobbin {

using duckdb::SQLStatement;
using duckdb::StatementType;

namespace {

const SQLStatement& withoutExplain(const SQLStatement* step) {
  return step->type == StatementType::EXPLAIN_STATEMENT ? *step->Cast<duckdb::ExplainStatement>().stmt : *step;
}

/// Running it as a statement would bind it again.
void createBoundView(ClientContext& context, const duckdb::CreateInfo& view) {
  duckdb::Catalog& catalog = duckdb::Catalog::GetCatalog(context, view.catalog);
  duckdb::MetaTransaction::Get(context).ModifyDatabase(catalog.GetAttached());
  const unique_ptr<duckdb::CreateInfo> copy = view.Copy();
  // DuckDB's copy leaves them out.
  copy->Cast<duckdb::CreateViewInfo>().names = view.Cast<duckdb::CreateViewInfo>().names;
  catalog.CreateView(context, copy->Cast<duckdb::CreateViewInfo>());
}

}  // namespace

PlannerSession::PlannerSession(Engine& engine, Cluster& cluster, const PlannerBoot& boot)
    : engine_(engine),
      cluster_(cluster),
      tables_(engine.context()),
      scans_(engine.context(), tables_),
      sequences_(engine.context()),
      lake_(engine, boot),
      secrets_(engine.files().storages()) {}

void PlannerSession::explainingErrors(const std::function<void()>& work) {
  engine_.files().forgetPins();
  try {
    work();
  } catch (const std::exception& error) {
    Failure failure = failureOf(error, script_.text());
    if (client_ && failure.position > 0) failure.position = client_->originOf(failure.position - 1) + 1;
    vector<Fragment> opened;
    for (const string& path : engine_.files().pinnedPaths()) opened.push_back({path});
    if (failure.kind == ErrorKind::User)
      failure.message =
          withLineInWholeFile(failure.message, opened, engine_.files()) + hintsOnUntidyFiles(engine_.files());
    throw Error(failure);
  }
}

std::vector<std::string> PlannerSession::parse(JobId job, const JobSpec& spec) {
  job_ = std::move(job);
  script_ = {};
  explainingErrors([&] {
    settings_ = JobSettings::parse(spec.settings);
    if (settings_.lenientReading != isLenient(engine_.context()))
      engine_.set(kLenientReading, Value(settings_.lenientReading));
    secrets_.offer(spec.secrets);
    lake_.resume(spec.client ? spec.client->lakeChanges : lakeChanges_);
    if (spec.client && !client_) client_.emplace(engine_);
    script_ = Script(spec.client ? client_->begin(spec.sql, *spec.client) : bindParameters(spec.sql, spec.params));
    engine_.transact(wallNow(), [&] { script_.check(engine_.context()); });
  });
  resultIndex_.reset();
  std::vector<std::string> texts;
  for (const Script::Statement& statement : script_.statements()) {
    if (statement.givesRows) resultIndex_ = texts.size();
    texts.push_back(statement.text);
  }
  return texts;
}

StatementOutcome PlannerSession::run(const RunStatement& request) {
  StatementOutcome outcome;
  const WallMicros now = client_ ? client_->request().transactionStart : request.context.now;
  explainingErrors([&] { engine_.transact(now, [&] { outcome = runSteps(request, cluster_); }); });
  return outcome;
}

Answer PlannerSession::ask(const JobSpec& statement, BlockId nextBlock) {
  const ClientRequest& request = statement.client.value();
  if (!request.upload.columns.empty()) return {.needsJob = true};
  const ScriptTables::Lists before = tables_.lists();
  InquiryCluster inquiry;
  Answer answer;
  const auto run = [&] {
    // Else the job would list the files a second time.
    if (!createsView(*script_.parse(engine_.context(), 0).back()))
      engine_.files().beforeAccess = [&] { inquiry.expectWork(); };
    answer.outcome = runSteps({{.firstBlock = nextBlock, .containerMemory = kGiB}}, inquiry);
    answer.pages = std::move(inquiry.pages);
  };
  try {
    parse("", statement);
    explainingErrors([&] {
      engine_.transact(request.transactionStart, [&] {
        if (request.purpose == ClientRequest::Purpose::Run) run();
        if (request.purpose == ClientRequest::Purpose::Describe) answer.outcome.report = describe();
      });
    });
  } catch (const Error& error) {
    if (!inquiry.needsJob && error.failure().kind != ErrorKind::User) throw;
    tables_.restore(before);
    answer = inquiry.needsJob ? Answer{.needsJob = true} : Answer{.failure = error.failure()};
  }
  engine_.files().beforeAccess = nullptr;
  return answer;
}

ClientReport PlannerSession::describe() {
  const bool givesRows = script_.statements().at(0).givesRows;
  if (!givesRows && client_->request().arguments.empty()) return {};
  const Steps steps = script_.parse(engine_.context(), 0);
  if (steps.size() > 1) {
    throw duckdb::NotImplementedException(
        "the statement cannot be described before it runs, since its columns depend on its data; list a PIVOT's values "
        "with IN");
  }
  if (lake::callsProcedure(*steps[0])) return {};
  const Invocation invocation = resolveInvocation(engine_.context(), *steps[0]);
  if (invocation.statement->type == StatementType::COPY_STATEMENT)
    takeCopyExtras(invocation.statement->Cast<duckdb::CopyStatement>());
  ClientReport report = client_->describe(*invocation.statement, invocation.arguments);
  if (!givesRows) report.columns.clear();
  return report;
}

StatementOutcome PlannerSession::runSteps(const RunStatement& request, Cluster& cluster) {
  if (client_ && client_->request().isReadOnly) engine_.context().transaction.SetReadOnly();
  const Steps steps = script_.parse(engine_.context(), request.context.index);
  StatementOutcome outcome;
  SessionChange change{engine_.now()};
  scans_.forgetLent();
  resumeLake(request.isRepeat);
  PlanRunner runner({engine_, tables_, scans_, sequences_, lake_, reads_, client_ ? &*client_ : nullptr}, cluster,
                    settings_, request.context, script_.text());
  if (request.isRepeat && leavesSessionAlone(*steps.back())) {
    // Whether it drew from a sequence is not known, so the repeat cannot vouch for the session.
    if (sequences_.exist()) outcome.sessionChange = pack(change);
    outcome.tableBlocks = tables_.liveBlocks();
    return outcome;
  }
  const bool givesResult = !request.isRepeat && script_.statements()[request.context.index].givesRows &&
                           (settings_.allResults || request.context.index == resultIndex_);
  for (const auto& step : steps) {
    change.steps.emplace_back();
    StepRunner(runner, job_, outcome, [&](StepChange made) {
      const size_t filesRead = reads_.versions.size() + reads_.patterns.size();
      apply(made, *step);
      const bool leavesNoTrace = made.kind == StepChange::Kind::Write && !tables_.isInTransaction() &&
                                 filesRead == reads_.versions.size() + reads_.patterns.size();
      if (!leavesNoTrace) change.steps.back() = std::move(made);
    }).run(*step, givesResult && step == steps.back());
  }
  // DuckDB may have swallowed the first interruption, as it does when it only looks whether a file is there.
  if (const auto* inquiry = dynamic_cast<InquiryCluster*>(&cluster); inquiry && inquiry->needsJob) cluster.expectWork();
  finishOnLake(outcome, cluster);
  if (!client_) change.lakeChanges = lakeChanges_;
  if (!client_ && !cluster.isDryRun() && lake_.hasWrites() && request.context.index + 1 == script_.statements().size())
    warnUser("NOT_COMMITTED",
             "the script ends within a transaction, so its changes to lake are rolled back; end it with COMMIT");
  change.tables = tables_.takeEdits();
  change.sequences = sequences_.takePositions();
  const auto holdsValue = [](const StepChange& step) { return step.kind == StepChange::Kind::SetVariable; };
  if (!change.tables.empty() || std::ranges::any_of(change.steps, holdsValue)) change.reads = engine_.files().reads();
  reads_.add(change.reads);
  if (!change.isEmpty()) {
    outcome.sessionChange = pack(change);
    requireFitsInPlan(outcome.sessionChange.size(), "what the statement defines");
    if (runner.isDeterministic()) outcome.inputsDigest = digestOfInputs();
  }
  outcome.tableBlocks = tables_.liveBlocks();
  return outcome;
}

void PlannerSession::resumeLake(bool isRepeat) {
  lake_.resume(client_ ? client_->request().lakeChanges : lakeChanges_);
  lake_.statement = {job_, isRepeat,
                     client_ ? client_->request().scope == ClientRequest::Scope::Explicit : tables_.isInTransaction()};
  if (lake_.hasCatalog()) lake_.transaction().isReadOnly = duckdb::MetaTransaction::Get(engine_.context()).IsReadOnly();
}

void PlannerSession::finishOnLake(StatementOutcome& outcome, Cluster& cluster) {
  if (!lake_.hasCatalog()) return;
  const bool ends =
      client_ ? client_->request().scope == ClientRequest::Scope::LastOfImplicit : !tables_.isInTransaction();
  // Later statements of a dry run must see the tables that it would have made.
  string changes = lake_.finish(outcome, ends && !cluster.isDryRun());
  if (outcome.commit) cluster.expectWork();
  if (!client_) {
    lakeChanges_ = std::move(changes);
    return;
  }
  ClientReport& report = outcome.report ? *outcome.report : outcome.report.emplace();
  report.lakeChanges = std::move(changes);
  report.writesLake = lake_.hasWrites();
}

bool PlannerSession::leavesSessionAlone(const SQLStatement& last) {
  const SQLStatement& inner = withoutExplain(&last);
  if (inner.type == StatementType::EXECUTE_STATEMENT)
    return leavesSessionAlone(*resolveInvocation(engine_.context(), inner).statement);
  return inner.type == StatementType::SELECT_STATEMENT ||
         (inner.type == StatementType::COPY_STATEMENT && !inner.Cast<duckdb::CopyStatement>().info->is_from);
}

void PlannerSession::restore(const RestoreStatement& request) {
  explainingErrors([&] {
    SessionChange change;
    engine_.transact(wallNow(), [&] { unpack(engine_.context(), request.sessionChange, change); });
    const Steps steps = script_.parse(engine_.context(), request.index);
    // A BEGIN fixes `now()` for the statements that are still to run.
    engine_.transact(change.now, [&] {
      for (idx_t step = 0; step < change.steps.size(); ++step) apply(change.steps[step], *steps[step]);
      tables_.replay(change.tables);
      sequences_.replay(change.sequences);
      reads_.add(change.reads);
      lakeChanges_ = change.lakeChanges;
    });
  });
}

string PlannerSession::digestOfInputs() {
  JobFileSystem& files = engine_.files();
  const vector<string> paths = files.pinnedPaths();
  if (paths.empty()) return kDigestOfNoInputs;
  uint64_t digest = 0;
  for (const string& path : paths) digest = checksum(files.pin(path).version, checksum(path, digest));
  return fmt::format("{:016x}", digest);
}

void PlannerSession::apply(const StepChange& change, const SQLStatement& step) {
  const SQLStatement& statement = withoutExplain(&step);
  switch (change.kind) {
    case StepChange::Kind::RunHere:
      if (statement.type == StatementType::TRANSACTION_STATEMENT) return controlTransaction(statement);
      if (secrets_.apply(statement)) return;
      return engine_.runUnlocked(statement.Copy());
    case StepChange::Kind::SetVariable:
      return duckdb::ClientConfig::GetConfig(engine_.context())
          .SetUserVariable(statement.Cast<duckdb::SetStatement>().name, change.value);
    case StepChange::Kind::CreateEntry: {
      if (change.entry->type == duckdb::CatalogType::VIEW_ENTRY)
        return createBoundView(engine_.context(), *change.entry);
      auto create = make_uniq<duckdb::CreateStatement>();
      create->info = change.entry->Copy();
      engine_.run(unique_ptr<SQLStatement>(std::move(create)));
      break;
    }
    case StepChange::Kind::Write:
      if (tables_.isInTransaction()) writtenInTransaction_.push_back(change.value.ToString());
      // What the script wrote itself is no conflict.
      takeReadsWithin(reads_, change.value.ToString());
      break;
    case StepChange::Kind::None:
      break;
  }
}

void PlannerSession::controlTransaction(const SQLStatement& step) {
  using enum duckdb::TransactionType;
  const duckdb::TransactionInfo& info = *step.Cast<duckdb::TransactionStatement>().info;
  const bool begins = info.type == BEGIN_TRANSACTION;
  if (begins && tables_.isInTransaction())
    throw duckdb::TransactionException("cannot start a transaction within a transaction");
  if (!begins && !tables_.isInTransaction())
    throw duckdb::TransactionException("cannot %s - no transaction is active",
                                       info.type == COMMIT ? "commit" : "rollback");
  engine_.keepTransactionOpen(begins);
  const std::vector<string> written = std::exchange(writtenInTransaction_, {});
  if (begins) {
    if (info.modifier == duckdb::TransactionModifierType::TRANSACTION_READ_ONLY)
      engine_.context().transaction.SetReadOnly();
    return tables_.begin();
  }
  if (info.type == COMMIT) return tables_.commit();
  engine_.rollBack();
  tables_.rollBack();
  if (lake_.hasCatalog()) lake_.transaction().resume("");
  for (const string& target : written)
    warnUser("NOT_ROLLED_BACK", fmt::format("ROLLBACK does not undo a COPY: what was written to {} stays", target));
}

}  // namespace bobbin
