#include "coordinator/core/task_attempt.h"

namespace bobbin {
namespace {

const char* toString(TaskAttempt::State state) {
  switch (state) {
    case TaskAttempt::State::Running:
      return "RUNNING";
    case TaskAttempt::State::Succeeded:
      return "SUCCEEDED";
    case TaskAttempt::State::Failed:
      return "FAILED";
    case TaskAttempt::State::Killed:
      break;
  }
  return "KILLED";
}

}  // namespace

TaskAttempt::TaskAttempt(AttemptId id, const Container& container, bool speculative, TimePoint now, WallMicros wallTime)
    : status_{std::move(id), toString(state_), container.node, container.id, speculative, wallTime},
      startedAt_(now),
      progressedAt_(now),
      memory_(container.resources.memory) {}

void TaskAttempt::update(const TaskStats& stats, TimePoint now) {
  // Far more than sending these reports takes.
  constexpr uint64_t kCpuMicrosOfWork = 50'000;
  if (!isRunning()) return;
  const auto movedBy = [](const TaskStats& each) {
    return std::tuple(each.rowsIn, each.bytesFetched, each.bytesOut, each.spillBytes);
  };
  if (movedBy(stats) != movedBy(status_.stats) || stats.cpuMicros > cpuMicrosAtProgress_ + kCpuMicrosOfWork) {
    progressedAt_ = now;
    cpuMicrosAtProgress_ = stats.cpuMicros;
  }
  status_.stats = stats;
}

void TaskAttempt::discount(Duration paused) {
  startedAt_ += paused;
  progressedAt_ += paused;
}

void TaskAttempt::end(State state, WallMicros wallTime, std::optional<Failure> failure) {
  if (!isRunning()) return;
  state_ = state;
  status_.state = toString(state);
  status_.endedAt = wallTime;
  status_.failure = std::move(failure);
}

}  // namespace bobbin
