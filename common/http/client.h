#pragma once

#include <memory>

#include "common/http/connection.h"
#include "common/http/message.h"

namespace bobbin::http {

/// One keep-alive connection to one server, opened when needed. Failures throw a NetworkError, after which the
/// next `send` connects again. For one thread.
class Client {
 public:
  Client(Endpoint server, std::shared_ptr<TlsContext> tls, Patience patience);
  ~Client();

  void setPatience(Patience patience);

  /// Returns without waiting for the response, so that several servers can work at once.
  void send(const Request& request);
  /// Reads the response's status and headers.
  Response receiveHead();
  /// Returns 0 at the end of the body.
  size_t readBody(std::span<char> buffer);
  std::string readWholeBody();

 private:
  struct State;

  const Endpoint server_;
  const std::shared_ptr<TlsContext> tls_;
  Patience patience_;
  std::unique_ptr<State> state_;
};

}  // namespace bobbin::http
