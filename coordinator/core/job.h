#pragma once

#include "coordinator/core/sub_query.h"
#include "coordinator/core/task_scheduler.h"

namespace bobbin {

/// One submitted script.
///
///   Queued     -> Running      its queue has room and a node is up
///   Running   <-> Committing   a statement's output is being published; nothing interrupts that
///   any        -> Ending       the script finished or failed, or the job was killed
///   Ending     -> Cleaning     its containers are gone, so none can write where it is about to delete
///   Cleaning   -> Ended        its files are gone; only now do clients see the final state
///
/// A job from the journal starts as Queued, or where its last record left it if that is Committing or Ending.
class Job {
 public:
  enum class State : uint8_t { Queued, Running, Committing, Ending, Cleaning, Ended };

  Job(Context& context, AcceptedJob accepted, const QueueConfig& queue);

  /// Rebuilds the job from the journal. Defined in job_recovery.cc.
  void recover(const std::vector<JournalRecord>& records);
  /// Whether nodes that hold its journaled output may still be about to rejoin.
  bool awaitsRejoiningNodes() const;

  void start();
  void handle(const FromPlanner& message);
  void handle(const CollectionFinished& event);
  void handle(const CommitFinished& event);
  void handle(const CleanupFinished& event);
  void tick();
  /// The first failure stands. It takes effect in `settle`, so the caller's objects stay as they are.
  void fail(Failure failure, std::optional<FailureSite> site = std::nullopt);
  /// Works out the consequences of the event just handled.
  void settle();

  /// The attempt if it is still running in that container, with its task.
  std::pair<Task*, TaskAttempt*> findRunning(const AttemptId& id, const ContainerId& container);
  /// A container ended before it asked for a task. Too many of those in a row fail the job.
  void launchFailed(const Failure& failure);
  void containerAttached() { failedLaunches_ = 0; }
  void nodeLost(const NodeName& node, const std::string& reason);
  void nodeRegistered(const Node& node);
  bool holdsOutputOn(const NodeName& node) const;

  // From its blocks and tasks.
  void blockChanged(BlockId block) { changedBlocks_.insert(block); }
  void blockSucceeded();
  void inputUnreadable(const Failure& failure);
  /// Output that the script has already acted on turns out not to be repeatable.
  void factChanged(BlockId block);

  /// Defined in job_status.cc.
  JobStatus status(bool withDetail) const;
  void setWaitingFor(std::string reason) { waitingFor_ = std::move(reason); }

  const JobId& id() const { return accepted_.id; }
  const JobSpec& spec() const { return accepted_.spec; }
  const JobSettings& settings() const { return settings_; }
  const QueueConfig& queue() const { return queue_; }
  State state() const { return state_; }
  Context& context() const { return context_; }
  TaskScheduler& scheduler() { return scheduler_; }
  const TaskScheduler& scheduler() const { return scheduler_; }
  ExchangeManager& exchanges() const;
  SubQuery& block(BlockId id) const { return *blocks_.at(id); }
  BlockId blockCount() const { return static_cast<BlockId>(blocks_.size()); }
  ContainerRequest containerRequest() const { return {settings_.containerCores, settings_.containerMemory}; }
  /// Orders jobs by when they last got a container.
  uint64_t lastGrant = 0;

 private:
  void beginStatement(const std::string& sql);
  void noteStaging(const StagingDirectory& staging);
  StatementContext measureCluster() const;
  void addBlock(BlockSpec spec);
  void dropBlocks(BlockId first);
  void decideStatement(const StatementOutcome& outcome);
  void finishStatement(const StatementOutcome& outcome);
  void closeUnneededBlocks(const std::vector<BlockId>& tableBlocks);
  void end();
  void cleanUp();
  void checkForNodes();
  void speculate();
  bool wantsAnyBlock() const;
  void record(const JournalRecord& record) const { context_.ports.journal.append(id(), record); }

  Context& context_;
  const AcceptedJob accepted_;
  const JobSettings settings_;
  const QueueConfig& queue_;
  State state_ = State::Queued;
  std::vector<std::unique_ptr<SubQuery>> blocks_;
  TaskScheduler scheduler_;
  std::set<BlockId> changedBlocks_;

  std::vector<StatementBegun> statements_;
  /// One for each finished statement.
  std::vector<std::string> effects_;
  std::vector<std::string> staging_;
  std::optional<StatementOutcome> committing_;
  std::optional<BlockId> result_;
  bool plannerStarted_ = false;
  bool scriptFinished_ = false;
  /// A commit has just been published, and the planner has not yet said whether the script goes on.
  bool justCommitted_ = false;

  std::optional<Failure> failure_;
  std::optional<FailureSite> failureSite_;
  std::string waitingFor_;
  std::optional<WallMicros> endedAt_;
  uint32_t failedLaunches_ = 0;
  std::map<NodeName, uint32_t> unreadableByNode_;
  /// When it entered its state, last heard of progress in planning, and last had a node that could run it.
  TimePoint stateSince_;
  TimePoint planningSince_;
  TimePoint runnableAt_;
};

}  // namespace bobbin
