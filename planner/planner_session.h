#pragma once

#include "planner/cut/block_graph.h"
#include "planner/script.h"
#include "planner/script_tables.h"

namespace bobbin {

/// A session's DuckDB, which takes statements one at a time. It binds each here, and has the cluster do all that reads
/// data. Calls throw an `Error`, after which the session must not be used. For one thread.
class PlannerSession {
 public:
  PlannerSession(Engine& engine, Cluster& cluster);

  /// Makes this the script that the other calls' indexes refer to. Returns its statements, shortened.
  std::vector<std::string> parse(JobId job, const JobSpec& spec);
  StatementOutcome run(const RunStatement& request);
  /// Makes a finished statement's change to the session without running it.
  void restore(const RestoreStatement& request);

 private:
  /// What one step leaves in the session. It is journaled, so that a write or a query is never repeated to get it.
  struct Change {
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

    BOBBIN_FIELDS(Change, kind, entry, table, block, rows, taskBytes, value)
  };

  struct Bound {
    shared_ptr<duckdb::Binder> binder;
    Plan plan;
    vector<string> names;
    bool readsOnlyConstants = false;
  };

  /// Runs `work`, and turns what it throws into an `Error` that is fit for the user.
  void explainingErrors(const std::function<void()>& work);
  string digestOfInputs();
  Change runStep(const duckdb::SQLStatement& step, bool givesResult, StatementOutcome& outcome);
  Change createTable(Bound bound);
  Change insert(Bound bound);
  Change computeValues(const duckdb::SQLStatement& step, Bound bound);
  void query(const duckdb::SQLStatement& step, Bound bound, bool givesResult, StatementOutcome& outcome);
  /// False if the query needs a container after all. Either way the plan is used up.
  bool answerHere(Plan plan, const Destination& destination);
  void apply(const Change& change, const duckdb::SQLStatement& step);

  Bound bind(unique_ptr<duckdb::SQLStatement> statement);
  CutContext contextFor(duckdb::Binder& binder);
  shared_ptr<StoredBlock> runOnCluster(duckdb::Binder& binder, Plan plan, Destination destination);
  string hintsOnCsvFiles();

  Engine& engine_;
  Cluster& cluster_;
  ScriptTables tables_;

  JobId job_;
  JobSettings settings_;
  string script_;
  std::vector<Statement> statements_;
  /// The script's last query, whose rows are the job's result.
  std::optional<size_t> resultIndex_;

  StatementContext statement_;
  /// Whether that holds of every plan of the statement so far.
  bool isDeterministic_ = true;
};

}  // namespace bobbin
