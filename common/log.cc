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

void write(std::string_view level, std::string_view message, Fields fields) {
  if (isMuted) return;
  std::string line = "time=" + formatTime(wallNow());
  append(line, "level", level);
  append(line, "msg", message);
  for (const Field& field : fields) append(line, field.key, field.value);
  line += '\n';
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace

void info(std::string_view message, Fields fields) { write("info", message, fields); }
void warn(std::string_view message, Fields fields) { write("warn", message, fields); }
void mute(bool muted) { isMuted = muted; }

}  // namespace bobbin::log
