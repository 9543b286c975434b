#pragma once

#include "coordinator/core/block_table.h"

namespace bobbin {

class Job;
class Query;

/// A submitted script, or a client's connection. It owns the planner process and the blocks that hold its tables, and
/// runs one job at a time.
///
///   Idle    -> Asking    its client puts a statement to the planner, with no job
///   Asking  -> Idle      the planner has answered or died, or the client has cancelled
///   Idle    -> Busy      a job is submitted to it
///   Busy    -> Idle      that job has ended
///   Busy    -> LastJob   its client has gone
///   LastJob -> Closed    that job is cleaning up; the session's files go with the job's
///   Idle, Asking -> Closed   its client has gone
///
/// A connection starts as Idle, and a script as LastJob.
///
/// A planner cannot be stopped in mid-statement, so a job that fails takes its planner with it. The next job gets a new
/// one, which is told what each finished statement changed, just as after a restart of the coordinator. A connection
/// rolls back in the same way: it forgets its latest changes, and its planner.
class Session {
 public:
  enum class State : uint8_t { Idle, Asking, Busy, LastJob, Closed };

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
  /// The directories of data files that its transactions have written, and not committed. They go when it closes.
  std::set<std::string>& uncommitted() { return uncommitted_; }
  /// Drops every table and change, since another version made them.
  void startOver();

  // What only a connection does. Defined in session_connection.cc.

  void ask(std::shared_ptr<const JobSpec> statement);
  void cancel();
  void rewind(SessionPosition position, std::vector<SessionPosition> savepoints);
  /// The limit that a statement which ended like this would take it over, if any.
  std::optional<Failure> excessOf(const StatementOutcome& outcome);
  /// False if its blocks are in the other exchange.
  bool switchTo(ExchangeKind exchange);
  /// Gives up its files on a node, while it has no job.
  void vacate(const NodeName& node);

  bool hasLeft(const NodeName& node) const;
  const SessionId& id() const { return spec_.id; }
  const SessionSpec& spec() const { return spec_; }
  State state() const { return state_; }
  Context& context() const { return context_; }
  ExchangeManager& exchanges() const;
  bool usesSpool() const { return spec_.exchange == ExchangeKind::Spool && context_.ports.spoolExchange; }
  bool hasUsedSpool() const { return usesSpool() || hasLeftSpool_; }
  BlockTable& blocks() { return blocks_; }
  const BlockTable& blocks() const { return blocks_; }
  /// These are null while there is none.
  Job* job() const { return job_; }
  Query* query() const;

 private:
  /// The statements of one job, or one question, that changed the session.
  struct Changes {
    JobId job;
    std::shared_ptr<const JobSpec> spec;
    std::vector<RestoreStatement> statements;
    /// As they left them.
    std::vector<BlockId> tableBlocks;
    /// Of these and all earlier changes.
    uint64_t bytesSoFar = 0;
  };

  static ParseScript scriptOf(const JobId& job, const JobSpec& spec);
  void close();
  void startPlanner();
  void noteChange(const JobId& job, const std::shared_ptr<const JobSpec>& spec, uint32_t index,
                  const StatementOutcome& outcome);
  /// Closes every block that neither the tables nor a savepoint need.
  void releaseBlocks();
  void answered(Answer answer);
  void reply(Reply reply);

  Context& context_;
  SessionSpec spec_;
  State state_ = State::Idle;
  Job* job_ = nullptr;
  std::optional<PlannerId> planner_;
  std::optional<PlannerId> stoppedPlanner_;
  std::vector<Changes> changes_;
  BlockTable blocks_;
  std::vector<BlockId> tableBlocks_;
  std::set<std::string> uncommitted_;

  std::vector<SessionPosition> savepoints_;
  std::shared_ptr<const JobSpec> question_;
  WarningList warningsOfQuestion_;
  std::set<NodeName> vacatedNodes_;
  bool hasLeftSpool_ = false;
};

}  // namespace bobbin
