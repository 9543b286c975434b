#pragma once

#include <string>
#include <string_view>

#include "common/file.h"
#include "common/ids.h"

namespace bobbin {

/// The cluster secret and the narrower tokens derived from it. A token does not reveal the secret.
class Secret {
 public:
  static constexpr size_t kMaxLength = 1024;

  explicit Secret(std::string text) : text_(std::move(text)) {}

  /// Throws a UsageError that names the file.
  static Secret load(const fs::path& path);
  /// Makes the file, with mode 0600, when it is missing. Safe when several daemons start at once.
  static Secret loadOrCreate(const fs::path& path);

  const std::string& text() const { return text_; }
  /// What the coordinator and the agents show each other.
  std::string daemonToken() const { return derive("daemon"); }
  /// Lets its holder run the job's tasks and fetch the job's data, and nothing else.
  std::string jobToken(const JobId& job) const { return derive("job:" + job); }
  /// Identifies the secret, and opens nothing.
  std::string digest() const { return derive("digest"); }

 private:
  std::string derive(std::string_view purpose) const;

  std::string text_;
};

std::string hmacSha256(std::string_view key, std::string_view message);

/// Compares in constant time.
bool tokensMatch(std::string_view shown, std::string_view expected);

std::string randomHex(size_t bytes);

}  // namespace bobbin
