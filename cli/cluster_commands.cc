#include "cli/cluster_commands.h"

#include <fmt/format.h>

#include <thread>

#include "cli/job_views.h"
#include "storage/storage.h"

namespace bobbin {
namespace {

void pause(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }

void awaitEnd(ApiClient& api, const std::string& container) {
  while (api.get(ApiClient::pathOf("containers", container))["ended_at"].is_null()) pause(10);
}

}  // namespace

void listNodes(ApiClient& api, const ListOptions& options) {
  const Json nodes = api.get(fmt::format("/api/v1/nodes?limit={}", options.limit));
  if (options.json) return printJson(nodes);
  Table table{{"NAME", "STATE", "CORES", "MEMORY", "LIMITS", "VERSION", "ADDRESS", "NOTE"}};
  for (const Json& node : nodes) {
    const std::string note = !node["problem"].is_null() ? node["problem"]
                             : node["drained"]          ? Json("drained")
                                                        : Json(node["excluded"] ? "excluded for failures" : "");
    table.push_back({node["name"], node["state"], textOf(node["cores_used"]) + "/" + textOf(node["cores"]),
                     bytesOf(node["memory_used_bytes"]) + "/" + bytesOf(node["memory_bytes"]),
                     node["memory_enforcement"], node["version"], node["http"], note});
  }
  print(formatTable(table));
}

void drainNode(ApiClient& api, const std::string& name, bool wait) {
  const std::string path = ApiClient::pathOf("nodes", name);
  for (Json node = api.post(path + "/drain"); wait && !node["drained"]; node = api.get(path)) {
    if (node["state"] != "DRAINING")
      throw CommandFailed(Exit::JobFailed,
                          fmt::format("node {} became {} before it had drained", name, textOf(node["state"])));
    pause(100);
  }
}

Exit checkCluster(ApiClient& api, const std::string& path, bool json) {
  const std::string full = path.empty() || isS3Path(path) ? path : fs::absolute(path).string();
  const Json nodes = api.post("/api/v1/check?path=" + http::percentEncode(full));
  std::string text = nodes.empty() ? "no node is registered\n" : "";
  bool isSound = !nodes.empty();
  for (const Json& node : nodes) {
    const std::string name = node["name"];
    std::string problems;
    if (!node["problem"].is_null()) problems += fmt::format("{}: does not answer: {}\n", name, textOf(node["problem"]));
    for (const auto& [other, reason] : node["cannot_reach"].items())
      problems += fmt::format("{}: cannot reach {}: {}\n", name, other, textOf(reason));
    if (!node["path_problem"].is_null())
      problems += fmt::format("{}: cannot see {}: {}\n", name, full, textOf(node["path_problem"]));
    isSound = isSound && problems.empty();
    text += problems.empty() ? name + ": ok\n" : problems;
  }
  json ? printJson(nodes) : print(text);
  return isSound ? Exit::Success : Exit::JobFailed;
}

void listContainers(ApiClient& api, const ListOptions& options) {
  const Json containers = api.get(fmt::format("/api/v1/containers?all={}&limit={}", options.all, options.limit));
  if (options.json) return printJson(containers);
  Table table{{"ID", "NODE", "JOB", "STATE", "PID", "CORES", "MEMORY", "NOTE"}};
  for (const Json& container : containers) {
    const Json& task = container["running"];
    const std::string note = task.is_null()
                                 ? textOf(container["end_reason"])
                                 : fmt::format("block {}, task {}", textOf(task["block"]), textOf(task["task"]));
    table.push_back({container["id"], container["node"], container["job"], container["state"], textOf(container["pid"]),
                     textOf(container["cores"]), bytesOf(container["memory_bytes"]), note});
  }
  print(formatTable(table));
}

void killContainer(ApiClient& api, const std::string& id) {
  api.post(ApiClient::pathOf("containers", id) + "/kill");
  awaitEnd(api, id);
}

void restartContainer(ApiClient& api, const std::string& id) {
  const Json replacement = api.post(ApiClient::pathOf("containers", id) + "/restart");
  awaitEnd(api, id);
  print(textOf(replacement["id"]) + "\n");
}

void readContainerLog(ApiClient& api, const std::string& id, bool follow,
                      const std::function<void(std::string_view)>& consume, const std::string& job) {
  for (uint64_t offset = 0;;) {
    const Json piece = api.get(
        fmt::format("{}/logs?offset={}&job={}", ApiClient::pathOf("containers", id), offset, http::percentEncode(job)));
    consume(textOf(piece["text"]));
    const bool isAtEnd = std::exchange(offset, piece["next_offset"].get<uint64_t>()) == piece["next_offset"];
    if (piece["ended"] || (isAtEnd && !follow)) return;
    if (isAtEnd) pause(100);
  }
}

}  // namespace bobbin
