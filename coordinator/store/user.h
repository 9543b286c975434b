#pragma once

#include "common/json.h"
#include "protocol/owner.h"

namespace bobbin {

/// Each may do all that the one before may.
enum class Role : uint8_t { Viewer, User, Admin };

/// What a SCRAM-SHA-256 login is checked against, in base64. It does not give the password away.
struct ScramVerifier {
  std::string salt;
  uint32_t iterations = 0;
  std::string storedKey;
  std::string serverKey;
};

struct User {
  std::string name;
  Role role = Role::User;
  PathGrants paths;
  /// Empty allows all.
  std::vector<std::string> queues;
  /// Finds the user of a bearer token.
  std::string tokenDigest;
  ScramVerifier verifier;

  Owner owner() const { return {name, paths}; }
  bool mayReach(const std::string& owner) const { return role == Role::Admin || (role == Role::User && name == owner); }
};

/// A user as the API has one, without what is known of the token. Reading throws a UsageError.
Json toJson(const User& user);
User userFromJson(const Json& object);

std::string encodeUser(const User& user);
User decodeUser(const std::string& stored);
std::string encodeGrants(const PathGrants& grants);
PathGrants decodeGrants(const std::string& stored);

}  // namespace bobbin
