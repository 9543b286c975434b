#pragma once

#include "common/http/server.h"
#include "common/json.h"
#include "coordinator/service/service.h"

namespace bobbin {

/// One request, on its connection's thread.
struct Call {
  Service& service;
  const User& user;
  const http::Request& request;
  http::Responder& responder;
  /// What stood for `{id}` in the path.
  std::string id;

  void reply(const Json& body) const { responder.send(http::Response::json(dumpJson(body))); }
  uint32_t limit() const { return parseCount(request.parameter("limit").value_or("1000000"), 0, 1'000'000); }
};

struct Route {
  std::string_view method;
  std::string_view path;
  void (*handle)(const Call&);
};

std::vector<Route> jobRoutes();
std::vector<Route> clusterRoutes();
std::vector<Route> userRoutes();
void serveMetrics(const Call& call);

}  // namespace bobbin
