#pragma once

#include "planner/cut/block_graph.h"
#include "planner/script.h"
#include "planner/script_tables.h"

namespace bobbin {

/// A script's DuckDB session. It binds each statement here, and has the cluster do all that reads data.
class PlannerSession {
 public:
  PlannerSession(Engine& engine, Cluster& cluster, JobId job, const JobSpec& spec);

  /// The first statements had finished before a restart of the coordinator, and only their effects are restored.
  /// Throws an `Error`.
  void run(const std::vector<std::string>& finishedEffects);

 private:
  /// What one step leaves in the session. It is journaled, so that a write or a query is never repeated to get it.
  struct Effect {
    enum class Kind : uint8_t { None, RunHere, CreateEntry, Insert, SetVariable };

    Kind kind = Kind::None;
    /// CreateEntry: a table or an enum, with no query.
    unique_ptr<duckdb::CreateInfo> entry;
    /// Where the block's rows go, if there is a block.
    TableName table;
    BlockId block = 0;
    uint64_t rows = 0;
    vector<uint64_t> taskBytes;
    Value value = Value();

    BOBBIN_FIELDS(Effect, kind, entry, table, block, rows, taskBytes, value)
  };

  struct Bound {
    shared_ptr<duckdb::Binder> binder;
    Plan plan;
    vector<string> names;
  };

  void execute(Statement& statement, bool givesResult);
  Effect runStep(const duckdb::SQLStatement& step, bool givesResult, StatementOutcome& outcome);
  Effect createTable(Bound bound);
  Effect insert(Bound bound);
  Effect computeFact(const duckdb::SQLStatement& step, Bound bound);
  void query(Bound bound, bool givesResult, StatementOutcome& outcome);
  void apply(const Effect& effect, const duckdb::SQLStatement& step);

  Bound bind(unique_ptr<duckdb::SQLStatement> statement);
  CutContext contextFor(duckdb::Binder& binder);
  shared_ptr<StoredBlock> runOnCluster(duckdb::Binder& binder, Plan plan, Destination destination);
  string adviceOnCsvFiles();

  Engine& engine_;
  Cluster& cluster_;
  const JobId job_;
  const JobSpec& spec_;
  const JobSettings settings_;
  string script_;
  ScriptTables tables_;
  StatementContext statement_;
};

}  // namespace bobbin
