#include "coordinator/frontends/rest/route.h"
#include "coordinator/store/status_json.h"

namespace bobbin {
namespace {

void listNodes(const Call& call) {
  Json nodes = Json::array();
  for (const NodeView& view : call.service.nodes(call.limit())) nodes.push_back(toJson(view.node, view.drained));
  call.reply(nodes);
}

void showNode(const Call& call) {
  const NodeView view = call.service.node(call.id);
  call.reply(toJson(view.node, view.drained));
}

template <bool Drain>
void setDraining(const Call& call) {
  call.service.setDraining(call.user, call.id, Drain);
  showNode(call);
}

void listContainers(const Call& call) {
  const bool all = parseBool(call.request.parameter("all").value_or("false"));
  Json containers = Json::array();
  for (const Container& container : call.service.containers(call.user, all, call.limit()))
    containers.push_back(toJson(container));
  call.reply(containers);
}

void showContainer(const Call& call) { call.reply(toJson(call.service.container(call.user, call.id))); }

void killContainer(const Call& call) {
  call.service.killContainer(call.user, call.id);
  showContainer(call);
}

void restartContainer(const Call& call) { call.reply(toJson(call.service.restartContainer(call.user, call.id))); }

void sendLog(const Call& call) {
  const auto offset = toInteger<uint64_t>(call.request.parameter("offset").value_or("0"));
  if (!offset) throw UsageError("the offset must be a number of bytes");
  const LogPiece piece = call.service.readLog(call.user, call.id, *offset, call.request.parameter("job").value_or(""));
  call.reply({{"text", piece.text}, {"next_offset", *offset + piece.text.size()}, {"ended", piece.ended}});
}

void checkCluster(const Call& call) {
  Json nodes = Json::array();
  for (const ProbeResult& result : call.service.check(call.user, call.request.parameter("path").value_or(""))) {
    nodes.push_back({{"name", result.node},
                     {"problem", nullIfEmpty(result.silence)},
                     {"cannot_reach", result.unreachable},
                     {"path_problem", nullIfEmpty(result.pathProblem)}});
  }
  call.reply(nodes);
}

}  // namespace

std::vector<Route> clusterRoutes() {
  return {{"GET", "/api/v1/nodes", listNodes},
          {"GET", "/api/v1/nodes/{id}", showNode},
          {"POST", "/api/v1/nodes/{id}/drain", setDraining<true>},
          {"POST", "/api/v1/nodes/{id}/undrain", setDraining<false>},
          {"GET", "/api/v1/containers", listContainers},
          {"GET", "/api/v1/containers/{id}", showContainer},
          {"GET", "/api/v1/containers/{id}/logs", sendLog},
          {"POST", "/api/v1/containers/{id}/kill", killContainer},
          {"POST", "/api/v1/containers/{id}/restart", restartContainer},
          {"POST", "/api/v1/check", checkCluster}};
}

}  // namespace bobbin
