#pragma once

#include <fmt/format.h>

#include <initializer_list>
#include <string>
#include <string_view>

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

/// Turns logging off for the process, as simulations want.
void mute(bool muted = true);

}  // namespace bobbin::log
