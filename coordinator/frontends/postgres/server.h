#pragma once

#include "common/http/stream_server.h"
#include "coordinator/service/service.h"

namespace bobbin::postgres {

/// Serves PostgreSQL's protocol, version 3.0, with a thread to a connection. The destructor ends them all.
class Server {
 public:
  Server(Listener listener, Service& service, const CoordinatorConfig& config);

 private:
  void serve(http::Stream& stream);

  Service& service_;
  const CoordinatorConfig& config_;
  const std::shared_ptr<http::TlsContext> tls_;
  http::StreamServer streams_;
};

}  // namespace bobbin::postgres
