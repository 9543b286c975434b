#include <fmt/format.h>

#include "common/log.h"
#include "coordinator/service/service.h"

namespace bobbin {

void Service::requireRole(const User& caller, Role role, std::string_view action) {
  if (caller.role >= role) return;
  throw Refusal(Refusal::Reason::Forbidden, fmt::format("the user {} may not {}: that takes the role {}", caller.name,
                                                        action, role == Role::Admin ? "admin" : "user or admin"));
}

void Service::requireOwner(const User& caller, const std::string& owner, std::string_view noun, std::string_view id) {
  requireRole(caller, Role::User, fmt::format("reach a {}", noun));
  if (caller.mayReach(owner)) return;
  throw Refusal(Refusal::Reason::Forbidden,
                fmt::format("the {} {} does not belong to the user {}", noun, id, caller.name));
}

std::vector<User> Service::users(const User& caller) {
  requireRole(caller, Role::Admin, "list users");
  return users_.all();
}

std::string Service::addUser(const User& caller, const User& user) {
  requireRole(caller, Role::Admin, "add users");
  for (const std::string& queue : user.queues) requireQueue(queue);
  std::string token = users_.add(user);
  log::info("user added", {{"user", user.name}, {"rights", toJson(user).dump()}, {"by", caller.name}});
  return token;
}

std::string Service::replaceToken(const User& caller, const std::string& name) {
  requireRole(caller, Role::Admin, "replace tokens");
  std::string token = users_.replaceToken(name);
  log::info("token replaced", {{"user", name}, {"by", caller.name}});
  endConnectionsOf(name, "the user's token was replaced");
  return token;
}

void Service::removeUser(const User& caller, const std::string& name) {
  requireRole(caller, Role::Admin, "remove users");
  users_.remove(name);
  log::info("user removed", {{"user", name}, {"by", caller.name}});
  endConnectionsOf(name, "the user was removed");
}

}  // namespace bobbin
