#pragma once

#include "planner/lake/session.h"
#include "planner/postgres/client_session.h"
#include "planner/script.h"
#include "planner/session_change.h"
#include "planner/session_secrets.h"

namespace bobbin {

/// A session's DuckDB, which takes statements one at a time. It binds each here, and has the cluster do all that reads
/// data. Calls throw an `Error`, after which the session must not be used. For one thread.
class PlannerSession {
 public:
  PlannerSession(Engine& engine, Cluster& cluster, const PlannerBoot& boot = {});

  /// Makes this the script that the other calls' indexes refer to. Returns its statements, shortened.
  std::vector<std::string> parse(JobId job, const JobSpec& spec);
  StatementOutcome run(const RunStatement& request);
  /// Makes a finished statement's change to the session without running it.
  void restore(const RestoreStatement& request);
  /// Describes a connection's statement, or runs it if that takes no job. A user's error is part of the answer, and
  /// leaves the session as it was.
  Answer ask(const JobSpec& statement, BlockId nextBlock);

 private:
  /// Runs `work`, and turns what it throws into an `Error` that is fit for the user.
  void explainingErrors(const std::function<void()>& work);
  StatementOutcome runSteps(const RunStatement& request, Cluster& cluster);
  void resumeLake(bool isRepeat);
  void finishOnLake(StatementOutcome& outcome, Cluster& cluster);
  ClientReport describe();
  /// Whether the statement is there only for its rows or its files.
  bool leavesSessionAlone(const duckdb::SQLStatement& last);
  string digestOfInputs();
  void apply(const StepChange& change, const duckdb::SQLStatement& step);
  void controlTransaction(const duckdb::SQLStatement& step);

  Engine& engine_;
  Cluster& cluster_;
  ScriptTables tables_;
  TableScans scans_;
  Sequences sequences_;
  lake::Session lake_;
  /// Of a script's open transaction. A connection's come with each statement.
  string lakeChanges_;
  SessionSecrets secrets_;
  FileReads reads_;
  std::optional<postgres::ClientSession> client_;
  /// What the open transaction has published, which no rollback can take back.
  std::vector<string> writtenInTransaction_;

  JobId job_;
  JobSettings settings_;
  Script script_;
  /// The last statement that gives rows, which are the job's result.
  std::optional<size_t> resultIndex_;
};

}  // namespace bobbin
