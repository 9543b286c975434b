#pragma once

#include <deque>
#include <set>

#include "coordinator/core/task.h"

namespace bobbin {

class Job;

/// The controller of one execution block.
///
///   New        -> Running      the planner asked for it; a block from the journal is New until it asks again
///   Running    -> Collecting   every task has output, and the planner wants a copy of it
///   Collecting -> Running      some of that output was lost or voided meanwhile
///   any        -> Succeeded    its output has been reported to the planner
///
/// A Succeeded block still reruns single tasks for consumers that need them, until its exchange is closed.
class SubQuery {
 public:
  enum class State : uint8_t { New, Running, Collecting, Succeeded };

  SubQuery(Job& job, BlockSpec spec);

  void start();
  /// Takes the next step after its tasks have moved.
  void advance();
  void collectionFinished(const CollectionFinished& event);
  /// Stops all work on it.
  void rest();
  /// Deletes its output, which nothing can need again.
  void close();

  /// Asks for one more container for the job, raising CONTAINER_REMOTE_LAUNCH. False if no node has room.
  bool allocateContainers(const ContainerRequest& request, const NodeName& reserved);

  /// Whether these tasks all have output. Those that do not are put to work.
  bool demandOutput(IndexRange producers);
  void invalidateConsumers(TaskIndex producer);
  void taskMoved(TaskIndex task, Task::State from, Task::State to);
  void measure(const SinkChosen& chosen, std::optional<Duration> runTime);
  /// How long an attempt may run before it counts as a straggler; nothing until half of the tasks have run.
  std::optional<Duration> stragglerTime() const;
  NodeName nodeHoldingMostOf(const TaskSpec& task) const;

  void replay(const BlockOutput& output) { reported_ = output; }
  /// For a block from the journal whose statement had been decided.
  void replayFinished() { state_ = State::Succeeded; }

  Job& job() const { return job_; }
  BlockId id() const { return spec_.id; }
  const BlockSpec& spec() const { return spec_; }
  State state() const { return state_; }
  bool isWanted() const { return state_ == State::Running || state_ == State::Collecting; }
  bool isClosed() const { return closed_; }
  Exchange& exchange() const { return *exchange_; }
  std::deque<Task>& tasks() { return tasks_; }
  const std::deque<Task>& tasks() const { return tasks_; }
  const std::set<BlockId>& inputs() const { return inputs_; }
  const std::optional<BlockOutput>& reported() const { return reported_; }

 private:
  IndexRange allTasks() const { return {0, static_cast<uint32_t>(tasks_.size())}; }
  void collect();
  void report(std::string collectedPath);
  void addHeldBytes(const ExchangeRead& read, std::map<NodeName, uint64_t>& held) const;

  Job& job_;
  BlockSpec spec_;
  State state_ = State::New;
  bool closed_ = false;
  std::unique_ptr<Exchange> exchange_;
  std::deque<Task> tasks_;
  std::set<BlockId> inputs_;
  /// The tasks with no output, and those of them that nothing needs.
  std::set<TaskIndex> missing_;
  std::set<TaskIndex> dormant_;
  uint64_t collectionTicket_ = 0;

  /// From each task's first output. Sizes per task and partition would not fit for a large job.
  std::vector<bool> isMeasured_;
  BlockOutput measured_;
  std::map<NodeName, std::vector<uint64_t>> partitionBytesByNode_;
  Duration totalRunTime_{};
  uint32_t timedRuns_ = 0;
  std::optional<BlockOutput> reported_;
};

}  // namespace bobbin
