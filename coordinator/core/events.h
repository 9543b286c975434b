#pragma once

#include <variant>

#include "coordinator/core/journal_record.h"
#include "exchange/exchange.h"
#include "protocol/cluster.h"

namespace bobbin {

/// Comes every `kTickPeriod`. Only deadlines and back-off hang on it, never a healthy job's progress.
struct Tick {};
constexpr Duration kTickPeriod = std::chrono::milliseconds(100);

// From clients.

struct JobSubmitted {
  AcceptedJob job;
};

struct JobKillRequested {
  JobId job;
};

struct ContainerKillRequested {
  ContainerId container;
  /// If not empty, the id for a new container on the same node.
  ContainerId replacement;
};

struct NodeDrainRequested {
  NodeName node;
  bool drain = true;
};

// From agents.

struct NodeRegistered {
  NodeInfo node;
};

struct NodeHeartbeat {
  NodeName node;
  NodeReport report;
};

struct NodeDisconnected {
  NodeName node;
};

struct ContainerStarted {
  ContainerId container;
  int pid = 0;
};

// From runners, through the TaskListener.

struct TaskRequestEvent {
  ContainerId container;
  uint64_t tasksEnded = 0;
};

struct TaskAttemptStatusUpdateEvent {
  ContainerId container;
  AttemptId attempt;
  TaskStats stats;
};

struct TaskCompletionEvent {
  ContainerId container;
  AttemptId attempt;
  TaskStats stats;
  SinkOutput output;
};

struct TaskFatalErrorEvent {
  ContainerId container;
  AttemptId attempt;
  TaskStats stats;
  Failure failure;
  std::string logTail;
};

// From planners and the job store.

struct PlannerMessage {
  JobId job;
  FromPlanner message;
};

struct CollectionFinished {
  ExchangeContext block;
  uint64_t ticket = 0;
  std::string path;
  std::optional<Failure> failure;
};

struct CommitFinished {
  JobId job;
  std::optional<Failure> failure;
};

struct CleanupFinished {
  JobId job;
};

// Raised inside the core, for the TaskRunnerLauncher.

struct ContainerLauncherEvent {
  enum class Type : uint8_t { CONTAINER_REMOTE_LAUNCH, CONTAINER_REMOTE_CLEANUP };

  Type type = Type::CONTAINER_REMOTE_LAUNCH;
  NodeName node;
  ContainerLaunch container;
};

using Event = std::variant<Tick, JobSubmitted, JobKillRequested, ContainerKillRequested, NodeDrainRequested,
                           NodeRegistered, NodeHeartbeat, NodeDisconnected, ContainerStarted, ContainerExit,
                           TaskRequestEvent, TaskAttemptStatusUpdateEvent, TaskCompletionEvent, TaskFatalErrorEvent,
                           PlannerMessage, CollectionFinished, CommitFinished, CleanupFinished, ContainerLauncherEvent>;

}  // namespace bobbin
