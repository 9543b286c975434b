#pragma once

#include "cli/job_commands.h"

namespace bobbin {

/// A user as the command line gives one.
struct UserOptions {
  std::string role = "user";
  std::vector<std::string> read;
  std::vector<std::string> write;
  std::vector<std::string> queues;
};

// These two print the token.
void addUser(ApiClient& api, const std::string& name, const UserOptions& options);
void replaceToken(ApiClient& api, const std::string& name);
void listUsers(ApiClient& api, const ListOptions& options);

void listSessions(ApiClient& api, const ListOptions& options);
/// Returns when it has gone.
void killSession(ApiClient& api, const std::string& id);

}  // namespace bobbin
