#include "coordinator/service/users.h"

#include <fmt/format.h>

#include "coordinator/service/refusal.h"
#include "coordinator/service/scram.h"
#include "storage/storage.h"

namespace bobbin {
namespace {

constexpr size_t kTokenBytes = 32;
constexpr size_t kSaltLength = 16;
constexpr size_t kLongestName = 63;
/// Each container's launch carries them.
constexpr size_t kMostGrants = 64;
constexpr size_t kLongestGrant = 1024;

void setToken(User& user, const std::string& token) {
  user.tokenDigest = Secret(token).digest();
  user.verifier = scramVerifierOf(token, randomHex(kSaltLength / 2));
}

void requireValid(const User& user) {
  const auto isAllowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_.@").find(c) != std::string_view::npos;
  };
  if (user.name.empty() || user.name.size() > kLongestName || user.name[0] == '.' ||
      !std::ranges::all_of(user.name, isAllowed))
    throw UsageError(fmt::format("a user's name is up to {} letters, digits, '-', '_', '.' and '@'", kLongestName));
  if (user.paths.read.size() + user.paths.write.size() > kMostGrants)
    throw UsageError(fmt::format("a user may have at most {} paths", kMostGrants));
  for (const auto* paths : {&user.paths.read, &user.paths.write}) {
    for (const std::string& path : *paths) {
      const bool hasForm = path.starts_with('/') || isS3Path(path) || path.starts_with("lake.");
      if (hasForm && path.size() <= kLongestGrant && path.find('\0') == std::string::npos) continue;
      throw UsageError(
          fmt::format("'{:.100}' is not an absolute directory, an s3:// prefix or a schema such as "
                      "lake.sales, of at most {} bytes",
                      path, kLongestGrant));
    }
  }
}

}  // namespace

Users::Users(Store& store, const Secret& secret) : store_(store), secret_(secret) {
  for (const User& user : store.users()) byName_[user.name] = user;
  User& admin = byName_[kAdminUser] = {kAdminUser, Role::Admin};
  setToken(admin, secret.text());
}

std::optional<User> Users::findByToken(std::string_view token) const {
  if (token.empty()) return std::nullopt;
  const std::string digest = Secret(std::string(token)).digest();
  const std::lock_guard lock(mutex_);
  for (const auto& [name, user] : byName_) {
    if (tokensMatch(digest, user.tokenDigest)) return user;
  }
  return std::nullopt;
}

std::optional<User> Users::find(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = byName_.find(name);
  return found == byName_.end() ? std::nullopt : std::optional(found->second);
}

User Users::claimedBy(const std::string& name) const {
  if (std::optional<User> user = find(name)) return std::move(*user);
  const std::string salt = Secret(secret_.daemonToken() + name).digest().substr(0, kSaltLength);
  User nobody{.name = name, .verifier = scramVerifierOf(randomHex(kTokenBytes), salt, 1)};
  nobody.verifier.iterations = kScramIterations;
  return nobody;
}

bool Users::isCurrent(const User& user) const {
  const std::optional<User> now = find(user.name);
  return now && now->tokenDigest == user.tokenDigest;
}

std::vector<User> Users::all() const {
  const std::lock_guard lock(mutex_);
  std::vector<User> users;
  for (const auto& [name, user] : byName_) users.push_back(user);
  return users;
}

std::string Users::issueToken(User user) {
  const std::string token = randomHex(kTokenBytes);
  setToken(user, token);
  store_.putUser(user);
  const std::lock_guard lock(mutex_);
  byName_[user.name] = user;
  return token;
}

std::string Users::add(User user) {
  requireValid(user);
  const std::lock_guard lock(changing_);
  if (find(user.name)) throw Refusal(Refusal::Reason::Exists, fmt::format("there is a user '{}' already", user.name));
  return issueToken(std::move(user));
}

User Users::requireChangeable(const std::string& name) const {
  if (name == kAdminUser) throw UsageError("the user admin is whoever holds the secret; replace secret_file instead");
  std::optional<User> user = find(name);
  if (!user) throw Refusal::notFound("user", name);
  return std::move(*user);
}

std::string Users::replaceToken(const std::string& name) {
  const std::lock_guard lock(changing_);
  return issueToken(requireChangeable(name));
}

void Users::remove(const std::string& name) {
  const std::lock_guard change(changing_);
  requireChangeable(name);
  store_.removeUser(name);
  const std::lock_guard lock(mutex_);
  byName_.erase(name);
}

}  // namespace bobbin
