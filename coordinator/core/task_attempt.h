#pragma once

#include "coordinator/core/resource_manager.h"
#include "coordinator/core/status.h"

namespace bobbin {

/// One run of a task in one container.
///
///   Running -> Succeeded   its output was chosen
///           -> Failed      it reported an error, or its container ended
///           -> Killed      another attempt won, its input was withdrawn, or the job ended
///
/// The last three are final: a late or repeated report changes nothing.
class TaskAttempt {
 public:
  enum class State : uint8_t { Running, Succeeded, Failed, Killed };

  TaskAttempt(AttemptId id, const Container& container, bool speculative, TimePoint now, WallMicros wallTime);

  void update(const TaskStats& stats);
  void end(State state, WallMicros wallTime, std::optional<Failure> failure = std::nullopt);

  bool isRunning() const { return state_ == State::Running; }
  const AttemptStatus& status() const { return status_; }
  TimePoint startedAt() const { return startedAt_; }
  uint64_t memory() const { return memory_; }

 private:
  State state_ = State::Running;
  AttemptStatus status_;
  TimePoint startedAt_;
  uint64_t memory_;
};

}  // namespace bobbin
