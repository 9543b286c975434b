#pragma once

#include <fmt/format.h>

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "common/clock.h"

/// One logfmt line per event on standard error. Thread-safe, and with no state that a fork could inherit.
namespace bobbin::log {

struct Field {
  template <typename Value>
  Field(std::string_view key, const Value& value) : key(key), value(fmt::format("{}", value)) {}

  std::string_view key;
  std::string value;
};
using Fields = std::initializer_list<Field>;

void info(std::string_view message, Fields fields = {});
void warn(std::string_view message, Fields fields = {});

/// For events that a stranger can cause at will. Writes at most one line in each period, which says how many were
/// left out before it. Thread-safe.
class Throttle {
 public:
  explicit Throttle(Duration period = std::chrono::seconds(10)) : period_(period) {}

  void info(std::string_view message, Fields fields = {}) { write("info", message, fields); }
  void warn(std::string_view message, Fields fields = {}) { write("warn", message, fields); }

 private:
  void write(std::string_view level, std::string_view message, Fields fields);

  const Duration period_;
  std::atomic<TimePoint> quietUntil_{TimePoint::min()};
  std::atomic<uint64_t> leftOut_ = 0;
};

/// Turns logging off for the process, as simulations want.
void mute(bool muted = true);

}  // namespace bobbin::log
