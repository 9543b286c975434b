#pragma once

#include <optional>

#include "coordinator/store/user.h"

namespace bobbin {

/// The fewest that clients accept. A token is random, so more would add nothing.
constexpr uint32_t kScramIterations = 4096;

ScramVerifier scramVerifierOf(const std::string& password, const std::string& salt,
                              uint32_t iterations = kScramIterations);

/// The server's side of one SCRAM-SHA-256 exchange (RFC 5802, RFC 7677), without channel binding. A message that is
/// malformed throws a UsageError.
class ScramExchange {
 public:
  ScramExchange(ScramVerifier verifier, std::string nonce) : verifier_(std::move(verifier)), nonce_(std::move(nonce)) {}

  std::string challenge(std::string_view clientFirst);
  /// Nothing if the client does not know the password.
  std::optional<std::string> verify(std::string_view clientFinal) const;

 private:
  const ScramVerifier verifier_;
  std::string nonce_;
  std::string header_;
  std::string transcript_;
};

}  // namespace bobbin
