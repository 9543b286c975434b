#pragma once

#include <chrono>
#include <cstdint>

namespace bobbin {

using Duration = std::chrono::microseconds;
/// A monotonic instant, for deadlines.
using TimePoint = std::chrono::time_point<std::chrono::steady_clock, Duration>;
/// Microseconds since 1970, for what people read and what outlives a process.
using WallMicros = int64_t;

inline TimePoint steadyNow() { return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now()); }

inline WallMicros wallNow() {
  return std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline double toSeconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

/// Time as the coordinator's core sees it, so that a simulator can supply its own.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual TimePoint now() const { return steadyNow(); }
  virtual WallMicros wallTime() const { return wallNow(); }
};

}  // namespace bobbin
