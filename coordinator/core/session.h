#pragma once

#include "coordinator/core/block_table.h"

namespace bobbin {

class Job;
class Query;

/// A submitted script, or a client's connection. It owns the planner process and the blocks that hold its tables, and
/// runs one job at a time.
///
///   Idle    -> Busy      a job is submitted to it
///   Busy    -> Idle      that job has ended
///   Busy    -> LastJob   its client has gone
///   LastJob -> Closed    that job is cleaning up; the session's files go with the job's
///   Idle    -> Closed    its client has gone
///
/// A connection starts as Idle, and a script as LastJob.
///
/// A planner cannot be stopped in mid-statement, so a job that fails takes its planner with it. The next job gets a new
/// one, which is told what each finished statement changed, just as after a restart of the coordinator.
class Session {
 public:
  enum class State : uint8_t { Idle, Busy, LastJob, Closed };

  Session(Context& context, SessionSpec spec);

  void takeJob(Job& job);
  /// No further job will come, so it closes once it has none.
  void leave();
  /// The job will plan and run nothing more. Gives the latest planner to have been stopped, if any.
  std::optional<PlannerId> jobIsEnding(bool failed);
  /// Deletes the output that only the job needed, or, after the last job, all.
  void releaseBlocksOfJob();
  void jobEnded();

  /// Starts a planner if there is none, and has it parse the job's script.
  void parseScript();
  /// Tells the planner what the job's statements changed before a restart.
  void restoreScript();
  void stopPlanner();
  void tellPlanner(const ToPlanner& message);
  void handle(const PlannerMessage& event);

  void statementFinished(uint32_t index, const StatementOutcome& outcome);
  /// Drops every table and change, since another version made them.
  void startOver();

  const SessionId& id() const { return spec_.id; }
  const SessionSpec& spec() const { return spec_; }
  State state() const { return state_; }
  Context& context() const { return context_; }
  ExchangeManager& exchanges() const;
  bool usesSpool() const { return spec_.exchange == ExchangeKind::Spool && context_.ports.spoolExchange; }
  BlockTable& blocks() { return blocks_; }
  /// These are null while there is none.
  Job* job() const { return job_; }
  Query* query() const;

 private:
  /// The statements of one job that changed the session.
  struct Changes {
    JobId job;
    std::shared_ptr<const JobSpec> spec;
    std::vector<RestoreStatement> statements;
  };

  void close();

  Context& context_;
  const SessionSpec spec_;
  State state_ = State::Idle;
  Job* job_ = nullptr;
  std::optional<PlannerId> planner_;
  std::optional<PlannerId> stoppedPlanner_;
  std::vector<Changes> changes_;
  BlockTable blocks_;
  std::vector<BlockId> tableBlocks_;
};

}  // namespace bobbin
