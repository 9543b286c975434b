#pragma once

#include <functional>
#include <memory>
#include <span>

#include "common/clock.h"
#include "common/http/message.h"
#include "common/http/tls.h"

namespace bobbin::http {

/// How long a call may block.
struct Patience {
  /// The longest time without progress.
  Duration idle = std::chrono::seconds(30);
  /// Asked several times a second while blocked; true abandons the call.
  std::function<bool()> cancelled;
};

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
