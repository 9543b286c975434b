#pragma once

#include "coordinator/core/resource_manager.h"
#include "coordinator/core/status.h"

namespace bobbin {

/// One run of a task in one container.
///
///   Running -> Succeeded   its output was chosen
///           -> Failed      it reported an error, or its container ended
///           -> Killed      another attempt won, its input was withdrawn, it was preempted, or the job ended
///
/// The last three are final: a late or repeated report changes nothing.
class TaskAttempt {
 public:
  enum class State : uint8_t { Running, Succeeded, Failed, Killed };

  TaskAttempt(AttemptId id, const Container& container, bool speculative, TimePoint now, WallMicros wallTime);

  void update(const TaskStats& stats, TimePoint now);
  /// Time for which it was paused does not make it slow or stuck.
  void discount(Duration paused);
  void end(State state, WallMicros wallTime, std::optional<Failure> failure = std::nullopt);

  bool isRunning() const { return state_ == State::Running; }
  const AttemptStatus& status() const { return status_; }
  TimePoint startedAt() const { return startedAt_; }
  TimePoint progressedAt() const { return progressedAt_; }
  uint64_t memory() const { return memory_; }

 private:
  State state_ = State::Running;
  AttemptStatus status_;
  TimePoint startedAt_;
  TimePoint progressedAt_;
  uint64_t cpuMicrosAtProgress_ = 0;
  uint64_t memory_;
};

}  // namespace bobbin
