#pragma once

#include "cli/job_commands.h"

// Commands on nodes and containers.
namespace bobbin {

void listNodes(ApiClient& api, const ListOptions& options);
void drainNode(ApiClient& api, const std::string& name, bool wait);
/// Says which nodes cannot reach each other, or see `path` if it is not empty.
Exit checkCluster(ApiClient& api, const std::string& path, bool json);

void listContainers(ApiClient& api, const ListOptions& options);
/// Returns when the process has gone.
void killContainer(ApiClient& api, const std::string& id);
void restartContainer(ApiClient& api, const std::string& id);
void readContainerLog(ApiClient& api, const std::string& id, bool follow,
                      const std::function<void(std::string_view)>& consume, const std::string& job = "");

}  // namespace bobbin
