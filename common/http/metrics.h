#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include "common/http/message.h"
#include "common/process/process.h"

namespace bobbin::http {

/// Builds a page in Prometheus's text format. A name that ends in `_total` is a counter, any other a gauge.
class Metrics {
 public:
  Metrics() { add("process_resident_memory_bytes", "Resident memory of the daemon.", residentBytes(getpid())); }

  void add(std::string_view name, std::string_view help, uint64_t value) {
    describe(name, help);
    text_ += fmt::format("{} {}\n", name, value);
  }

  /// The labels' values must need no escaping.
  void add(std::string_view name, std::string_view help, std::string_view label,
           const std::map<std::string, uint64_t>& values) {
    describe(name, help);
    for (const auto& [key, value] : values) text_ += fmt::format("{}{{{}=\"{}\"}} {}\n", name, label, key, value);
  }

  Response response() const { return Response::text(text_, "text/plain; version=0.0.4; charset=utf-8"); }

 private:
  void describe(std::string_view name, std::string_view help) {
    text_ +=
        fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, name.ends_with("_total") ? "counter" : "gauge");
  }

  std::string text_;
};

}  // namespace bobbin::http
