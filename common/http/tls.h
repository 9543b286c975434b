#pragma once

#include <memory>

#include "common/endpoint.h"

namespace bobbin::http {

/// The TLS settings for one side of many connections. Thread-safe. Bad files throw a UsageError.
struct TlsContext {
  /// Null where `files` do not ask for TLS.
  static std::shared_ptr<TlsContext> forServer(const TlsFiles& files);
  /// Trusts `ca`, or the system's authorities where it is empty.
  static std::shared_ptr<TlsContext> forClient(const std::string& ca);

  /// Keeps Asio out of this header.
  struct Asio;
  std::shared_ptr<Asio> asio;
};

}  // namespace bobbin::http
