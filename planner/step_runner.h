#pragma once

#include "planner/copy_to.h"
#include "planner/prepared_statements.h"
#include "planner/session_change.h"

namespace bobbin {

/// Runs the steps of one statement, each as its kind demands. For one thread.
class StepRunner {
 public:
  /// Makes a step's change to the catalog or the settings. It is called at most once for a step.
  using ChangeSession = std::function<void(StepChange)>;

  /// A result, and what is to be published, go in `outcome`.
  StepRunner(PlanRunner& runner, const JobId& job, StatementOutcome& outcome, ChangeSession changeSession)
      : runner_(runner), job_(job), outcome_(outcome), changeSession_(std::move(changeSession)) {}

  /// Rows that the step gives are dropped unless it `givesResult`.
  void run(const duckdb::SQLStatement& step, bool givesResult);

 private:
  void runPlanned(Invocation invocation, bool givesResult);
  void copy(Bound bound, CopyExtras extras, bool givesResult);
  void explain(const duckdb::SQLStatement& step, bool givesResult);
  void createView(const duckdb::SQLStatement& step);
  void createTable(Bound bound);
  void computeValues(Bound bound);
  /// `again` binds the query anew, for when the planner gives up on answering it alone.
  void query(Bound bound, bool givesResult, const std::function<Bound()>& again = nullptr);
  Destination resultOf(Bound& query);
  void reportChange(string verb, uint64_t rows);

  PlanRunner& runner_;
  const JobId& job_;
  StatementOutcome& outcome_;
  const ChangeSession changeSession_;
};

}  // namespace bobbin
