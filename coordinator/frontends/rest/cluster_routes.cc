#include <fmt/format.h>

#include "coordinator/frontends/rest/route.h"
#include "coordinator/store/status_json.h"

namespace bobbin {
namespace {

/// Runs a promise on the loop, and waits for it on this thread.
template <typename Result, typename Start>
Result askAgents(const ApiContext& api, Start start) {
  constexpr Duration kPatience = std::chrono::seconds(25);
  std::future<Result> answer = api.onLoop([&](Coordinator&) {
    std::promise<Result> promise;
    std::future<Result> future = promise.get_future();
    api.links.loop.detach(
        start()
            .then([promise = std::move(promise)](Result result) mutable { promise.set_value(std::move(result)); })
            .exclusiveJoin(api.links.loop.sleep(kPatience)));
    return future;
  });
  try {
    return answer.get();
  } catch (const std::future_error&) {
    throw Refusal(504, "NODE_SILENT", "a node did not answer in time");
  }
}

Json nodeJson(const Coordinator& core, const NodeName& name) {
  const Node* node = core.resources().findNode(name);
  if (!node) throw Refusal::notFound("node", name);
  return toJson(*node, core.isDrained(*node));
}

void listNodes(const Call& call) {
  const uint32_t limit = call.limit();
  call.reply(call.api.onLoop([&](const Coordinator& core) {
    Json nodes = Json::array();
    for (const auto& [name, node] : core.resources().nodes()) {
      if (nodes.size() < limit) nodes.push_back(nodeJson(core, name));
    }
    return nodes;
  }));
}

void showNode(const Call& call) {
  call.reply(call.api.onLoop([&](const Coordinator& core) { return nodeJson(core, call.id); }));
}

template <bool Drain>
void setDraining(const Call& call) {
  call.api.onLoop([&](Coordinator& core) { core.handle(NodeDrainRequested{call.id, Drain}); });
  showNode(call);
}

const Container* findContainer(const Coordinator& core, const ContainerId& id) {
  const ResourceManager& resources = core.resources();
  if (const auto live = resources.containers().find(id); live != resources.containers().end()) return &live->second;
  const auto ended = std::ranges::find(resources.endedContainers(), id, &Container::id);
  return ended == resources.endedContainers().end() ? nullptr : &*ended;
}

const Container& requireContainer(const Coordinator& core, const ContainerId& id) {
  const Container* container = findContainer(core, id);
  if (!container) throw Refusal::notFound("container", id);
  return *container;
}

void listContainers(const Call& call) {
  const bool all = parseBool(call.request.parameter("all").value_or("false"));
  const size_t limit = call.limit();
  call.reply(call.api.onLoop([&](const Coordinator& core) {
    std::vector<const Container*> containers;
    for (const auto& [id, container] : core.resources().containers()) containers.push_back(&container);
    if (all) {
      for (const Container& container : core.resources().endedContainers()) containers.push_back(&container);
    }
    std::ranges::stable_sort(containers, std::greater(), &Container::startedAt);
    containers.resize(std::min(containers.size(), limit));
    Json list = Json::array();
    for (const Container* container : containers) list.push_back(toJson(*container));
    return list;
  }));
}

void showContainer(const Call& call) {
  call.reply(call.api.onLoop([&](const Coordinator& core) { return toJson(requireContainer(core, call.id)); }));
}

void killContainer(const Call& call) {
  call.api.onLoop([&](Coordinator& core) { core.handle(ContainerKillRequested{call.id}); });
  showContainer(call);
}

void restartContainer(const Call& call) {
  call.reply(call.api.onLoop([&](Coordinator& core) {
    if (requireContainer(core, call.id).endsAs)
      throw Refusal(409, "CONTAINER_ENDED", fmt::format("container {} has ended", call.id));
    const ContainerId replacement = core.newContainerId();
    core.handle(ContainerKillRequested{call.id, replacement});
    return toJson(requireContainer(core, replacement));
  }));
}

void sendLog(const Call& call) {
  const auto offset = toInteger<uint64_t>(call.request.parameter("offset").value_or("0"));
  if (!offset) throw UsageError("the offset must be a number of bytes");
  if (!isSafeId(call.id)) throw Refusal::notFound("container", call.id);
  const auto piece = askAgents<std::optional<LogPiece>>(call.api, [&] {
    const Container* container = findContainer(*call.api.links.core, call.id);
    return call.api.agents.readLog(container ? container->node : "", call.id, *offset);
  });
  if (!piece) throw Refusal(404, "NOT_FOUND", fmt::format("no running node has a log of container '{}'", call.id));
  call.reply({{"text", piece->text}, {"next_offset", *offset + piece->text.size()}, {"ended", piece->ended}});
}

void checkCluster(const Call& call) {
  const std::string path = call.request.parameter("path").value_or("");
  Json nodes = Json::array();
  for (const ProbeResult& result :
       askAgents<std::vector<ProbeResult>>(call.api, [&] { return call.api.agents.probe(path); })) {
    nodes.push_back({{"name", result.node},
                     {"problem", nullIfEmpty(result.silence)},
                     {"cannot_reach", result.unreachable},
                     {"path_problem", nullIfEmpty(result.pathProblem)}});
  }
  call.api.onLoop([&](const Coordinator& core) {
    for (const auto& [name, node] : core.resources().nodes()) {
      if (node.connected) continue;
      nodes.push_back(
          {{"name", name}, {"problem", "it is lost"}, {"cannot_reach", Json::object()}, {"path_problem", nullptr}});
    }
  });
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
