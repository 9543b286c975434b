#include "cli/user_commands.h"

#include <fmt/format.h>

#include <thread>

#include "cli/job_views.h"
#include "common/file.h"
#include "common/text.h"
#include "storage/storage.h"

namespace bobbin {
namespace {

std::vector<std::string> grantsOf(std::vector<std::string> paths) {
  for (std::string& path : paths) {
    const bool isSchema = path.starts_with("lake.") && path.find('/') == std::string::npos;
    if (!path.empty() && !isSchema && !isS3Path(path)) path = fs::absolute(path).lexically_normal();
  }
  return paths;
}

}  // namespace

void addUser(ApiClient& api, const std::string& name, const UserOptions& options) {
  const Json user{{"name", name},
                  {"role", options.role},
                  {"read", grantsOf(options.read)},
                  {"write", grantsOf(options.write)},
                  {"queues", options.queues}};
  print(textOf(api.post("/api/v1/users", dumpJson(user))["token"]) + "\n");
}

void replaceToken(ApiClient& api, const std::string& name) {
  print(textOf(api.post(ApiClient::pathOf("users", name) + "/token")["token"]) + "\n");
}

void listUsers(ApiClient& api, const ListOptions& options) {
  const Json users = api.get(fmt::format("/api/v1/users?limit={}", options.limit));
  if (options.json) return printJson(users);
  Table table{{"NAME", "ROLE", "QUEUES", "READ", "WRITE"}};
  for (const Json& user : users)
    table.push_back(
        {user["name"], user["role"], join(user["queues"], ","), join(user["read"], ","), join(user["write"], ",")});
  print(formatTable(table));
}

void listSessions(ApiClient& api, const ListOptions& options) {
  const Json sessions = api.get(fmt::format("/api/v1/sessions?limit={}", options.limit));
  if (options.json) return printJson(sessions);
  Table table{{"ID", "USER", "STATE", "SINCE", "CLIENT", "APPLICATION", "DISK", "JOB"}};
  for (const Json& each : sessions) {
    table.push_back({each["id"], each["user"], each["state"], each["active_at"], each["client"], each["application"],
                     bytesOf(each["disk_bytes"]), each["job"].is_null() ? "" : each["job"]});
  }
  print(formatTable(table));
}

void killSession(ApiClient& api, const std::string& id) {
  api.post(ApiClient::pathOf("sessions", id) + "/kill");
  const auto isIt = [&](const Json& session) { return session["id"] == id; };
  while (std::ranges::any_of(api.get("/api/v1/sessions"), isIt))
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

}  // namespace bobbin
