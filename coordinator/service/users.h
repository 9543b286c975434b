#pragma once

#include <mutex>

#include "common/secret.h"
#include "coordinator/store/store.h"

namespace bobbin {

/// The cluster's users, `admin` among them. Of a token, only what checks it is kept. A change is in the store before it
/// takes effect. Calls throw a Refusal or a UsageError. Thread-safe, and a look-up does not wait for a change.
class Users {
 public:
  Users(Store& store, const Secret& secret);

  std::optional<User> findByToken(std::string_view token) const;
  /// For a name that nobody has, a user whom no password fits, so that a login does not tell which names exist.
  User claimedBy(const std::string& name) const;
  /// Whether the user still exists, with the same token.
  bool isCurrent(const User& user) const;
  std::vector<User> all() const;

  // These two return the new token.
  std::string add(User user);
  std::string replaceToken(const std::string& name);
  void remove(const std::string& name);

 private:
  std::optional<User> find(const std::string& name) const;
  User requireChangeable(const std::string& name) const;
  std::string issueToken(User user);

  Store& store_;
  const Secret& secret_;
  /// Held for the whole of a change.
  std::mutex changing_;
  mutable std::mutex mutex_;
  std::map<std::string, User> byName_;
};

}  // namespace bobbin
