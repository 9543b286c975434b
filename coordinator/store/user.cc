#include "coordinator/store/user.h"

#include <fmt/format.h>

#include <array>

#include "common/error.h"

namespace bobbin {
namespace {

constexpr std::array kRoleNames = {"viewer", "user", "admin"};

std::vector<std::string> textsOf(const std::string& field, const Json& list) {
  if (!list.is_array() || !std::ranges::all_of(list, &Json::is_string))
    throw UsageError(fmt::format("a user's {} must be a list of strings", field));
  return list;
}

Role roleNamed(const Json& name) {
  const auto* found = std::ranges::find_if(kRoleNames, [&](const char* each) { return name == each; });
  if (found == kRoleNames.end()) throw UsageError("a user's role must be admin, user or viewer");
  return static_cast<Role>(found - kRoleNames.begin());
}

}  // namespace

Json toJson(const User& user) {
  return {{"name", user.name},
          {"role", kRoleNames.at(static_cast<size_t>(user.role))},
          {"read", user.paths.read},
          {"write", user.paths.write},
          {"queues", user.queues}};
}

User userFromJson(const Json& object) {
  if (!object.is_object()) throw UsageError("a user must be a JSON object");
  User user;
  for (const auto& [field, value] : object.items()) {
    if (field == "name" && value.is_string()) {
      user.name = value;
    } else if (field == "role") {
      user.role = roleNamed(value);
    } else if (field == "read" || field == "write") {
      (field == "read" ? user.paths.read : user.paths.write) = textsOf(field, value);
    } else if (field == "queues") {
      user.queues = textsOf(field, value);
    } else {
      throw UsageError(fmt::format("a user has a name as a string, a role, read, write and queues; not '{}'", field));
    }
  }
  return user;
}

std::string encodeUser(const User& user) {
  const ScramVerifier& scram = user.verifier;
  return Json{{"user", toJson(user)},
              {"token_digest", user.tokenDigest},
              {"scram", {scram.salt, scram.iterations, scram.storedKey, scram.serverKey}}}
      .dump();
}

User decodeUser(const std::string& stored) {
  const Json record = Json::parse(stored);
  const Json& scram = record.at("scram");
  User user = userFromJson(record.at("user"));
  user.tokenDigest = record.at("token_digest");
  user.verifier = {scram.at(0), scram.at(1), scram.at(2), scram.at(3)};
  return user;
}

std::string encodeGrants(const PathGrants& grants) {
  return grants.confine() ? Json{{"read", grants.read}, {"write", grants.write}}.dump() : "";
}

PathGrants decodeGrants(const std::string& stored) {
  return stored.empty() ? PathGrants() : userFromJson(Json::parse(stored)).paths;
}

}  // namespace bobbin
