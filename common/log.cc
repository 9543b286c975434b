#include "common/log.h"

#include <unistd.h>

#include <atomic>

#include "common/ids.h"
#include "common/text.h"
#include "common/units.h"

namespace bobbin::log {
namespace {

std::atomic<bool> isMuted = false;

void append(std::string& line, std::string_view key, std::string_view value) {
  line.append(" ").append(key).append("=");
  if (isSafeId(value)) {
    line += value;
  } else {
    appendJsonString(line, value);
  }
}

void writeLine(std::string_view level, std::string_view message, Fields fields, uint64_t leftOut = 0) {
  if (isMuted) return;
  std::string line = "time=" + formatTime(wallNow());
  append(line, "level", level);
  append(line, "msg", message);
  for (const Field& field : fields) append(line, field.key, field.value);
  if (leftOut > 0) append(line, "left_out", std::to_string(leftOut));
  line += '\n';
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace

void info(std::string_view message, Fields fields) { writeLine("info", message, fields); }
void warn(std::string_view message, Fields fields) { writeLine("warn", message, fields); }
void mute(bool muted) { isMuted = muted; }

void Throttle::write(std::string_view level, std::string_view message, Fields fields) {
  const TimePoint now = steadyNow();
  TimePoint until = quietUntil_;
  if (now >= until && quietUntil_.compare_exchange_strong(until, now + period_)) {
    writeLine(level, message, fields, leftOut_.exchange(0));
  } else {
    ++leftOut_;
  }
}

}  // namespace bobbin::log
