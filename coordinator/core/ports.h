#pragma once

#include "coordinator/core/journal_record.h"
#include "coordinator/core/status.h"
#include "exchange/exchange.h"

// All that the core can do to the world. No call but the journal's blocks or answers: answers come back later as
// events, and may be lost, late or repeated unless a port says otherwise.
namespace bobbin {

class Agents {
 public:
  virtual ~Agents() = default;
  virtual void launch(const NodeName& node, const ContainerLaunch& launch) = 0;
  virtual void stop(const NodeName& node, const ContainerId& container) = 0;
  /// Has every node delete the job's files.
  virtual void releaseJob(const JobId& job) = 0;
  /// Ends the session of a node that was declared lost.
  virtual void fence(const NodeName& node) = 0;
};

struct Assignment {
  struct Input {
    uint32_t input = 0;
    SourceHandle handle;
  };

  SinkInstanceHandle sink;
  ExchangeKind exchange = ExchangeKind::Local;
  std::string_view plan;
  std::string_view fragments;
  std::vector<Input> inputs;
};

class Runners {
 public:
  virtual ~Runners() = default;
  /// Answers the container's `getTask`. The assignment's views last only for the call.
  virtual void assign(const ContainerId& container, const Assignment& assignment) = 0;
};

/// Reliable and ordered: a planner is a child process.
class Planners {
 public:
  virtual ~Planners() = default;
  /// A `PlannerStart` starts the job's planner.
  virtual void send(const JobId& job, const ToPlanner& message) = 0;
  virtual void stop(const JobId& job) = 0;
};

struct Collection {
  ExchangeContext block;
  /// Tells this collection's answer from that of an earlier one.
  uint64_t ticket = 0;
  ExchangeKind exchange = ExchangeKind::Local;
  std::string header;
  std::vector<SourceHandle> handles;
};

struct Cleanup {
  JobId job;
  ExchangeKind exchange = ExchangeKind::Local;
  std::vector<std::string> staging;
  /// The one collected file to keep, if any.
  std::string resultPath;
};

/// A job's files. Each call is answered exactly once.
class JobStore {
 public:
  virtual ~JobStore() = default;
  /// Copies a block's output into a page file. Answered by `CollectionFinished`.
  virtual void collect(Collection collection) = 0;
  /// Commits are published one at a time, and repeating one is harmless. Answered by `CommitFinished`.
  virtual void publish(const JobId& job, CommitSpec commit) = 0;
  /// Answered by `CleanupFinished`.
  virtual void cleanUp(Cleanup cleanup) = 0;
};

class Journal {
 public:
  virtual ~Journal() = default;
  /// A crash may lose records that were not synced, but only the last ones.
  virtual void append(const JobId& job, const JournalRecord& record) = 0;
  /// Makes all earlier records durable, or says why it cannot.
  virtual std::optional<Failure> sync() = 0;
  /// Durably replaces the job's records by its final status.
  virtual void finish(const JobStatus& status) = 0;
};

struct Ports {
  const Clock& clock;
  Agents& agents;
  Runners& runners;
  Planners& planners;
  JobStore& store;
  Journal& journal;
  ExchangeManager& localExchange;
  /// Null where no spool is configured.
  ExchangeManager* spoolExchange;
};

}  // namespace bobbin
