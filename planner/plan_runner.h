#pragma once

#include "duckdb/planner/expression/bound_parameter_data.hpp"
#include "planner/constant_query.h"
#include "planner/table_scans.h"

namespace bobbin {

class Sequences;
namespace lake {
class Session;
}
namespace postgres {
class ClientSession;
}

/// The values of a prepared statement's parameters.
using Arguments = duckdb::case_insensitive_map_t<duckdb::BoundParameterData>;

/// A plan that has not been optimised.
struct Bound {
  shared_ptr<duckdb::Binder> binder;
  Plan plan;
  vector<string> names;

  /// Puts a projection on top, of these expressions as these types.
  void project(Exprs columns, const vector<LogicalType>& types);
};

/// What lasts from one statement to the next.
struct SessionParts {
  Engine& engine;
  ScriptTables& tables;
  TableScans& scans;
  Sequences& sequences;
  lake::Session& lake;
  /// The files that its tables and variables were made from.
  const FileReads& reads;
  /// Null for a script.
  postgres::ClientSession* client = nullptr;
};

/// Binds, optimises and runs the plans of one statement, one after the other. For one thread.
class PlanRunner {
 public:
  PlanRunner(SessionParts session, Cluster& cluster, const JobSettings& settings, StatementContext statement,
             const string& script);
  /// Goes on from `other`, with another view of the cluster.
  PlanRunner(const PlanRunner& other, Cluster& cluster);

  Bound bind(unique_ptr<duckdb::SQLStatement> statement, const Arguments& arguments = {});
  /// For a query that the planner has written.
  Bound bind(const string& sql);
  /// This runs the parts of the plan that draw from sequences.
  Plan optimise(Bound bound);

  shared_ptr<StoredBlock> run(Bound bound, Destination destination = {});
  shared_ptr<StoredBlock> runOptimised(duckdb::Binder& binder, Plan plan, Destination destination = {});
  /// Brings the rows here. A dry run has none.
  vector<vector<Value>> fetch(Bound bound);
  /// Answers an optimised query of constants without a container. False if it needs one after all.
  bool answerHere(Plan plan, LocalQuery kind, const Destination& destination);
  /// For what cuts a plan by itself.
  CutContext contextFor(duckdb::Binder& binder);
  /// Takes account of blocks that were not submitted through this runner.
  void continueAt(BlockId next, bool wereDeterministic);

  const SessionParts& session() const { return session_; }
  ClientContext& client() const { return session_.engine.context(); }
  Cluster& cluster() const { return cluster_; }
  BlockId nextBlock() const { return statement_.firstBlock; }
  /// Whether that holds of every plan so far.
  bool isDeterministic() const { return isDeterministic_; }

 private:
  ColumnStatistics measureIntegers(const StoredRows& rows);

  const SessionParts session_;
  Cluster& cluster_;
  const JobSettings& settings_;
  StatementContext statement_;
  const string& script_;
  bool isDeterministic_ = true;
};

}  // namespace bobbin
