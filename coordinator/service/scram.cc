#include "coordinator/service/scram.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "common/error.h"
#include "common/secret.h"
#include "common/text.h"

namespace bobbin {
namespace {

unsigned char* bytesOf(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }
const unsigned char* bytesOf(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

std::string toBase64(std::string_view bytes) {
  std::string text(4 * (bytes.size() / 3) + 5, '\0');
  text.resize(EVP_EncodeBlock(bytesOf(text), bytesOf(bytes), static_cast<int>(bytes.size())));
  return text;
}

/// Empty unless it is the base64 of a hash.
std::string hashFromBase64(std::string_view text) {
  constexpr size_t kLength = 44;
  std::string bytes(kLength, '\0');
  if (text.size() != kLength || EVP_DecodeBlock(bytesOf(bytes), bytesOf(text), kLength) < 0) return "";
  return bytes.substr(0, SHA256_DIGEST_LENGTH);
}

std::string sha256(std::string_view bytes) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  SHA256(bytesOf(bytes), bytes.size(), bytesOf(hash));
  return hash;
}

std::string_view attributeOf(const std::vector<std::string_view>& parts, size_t index, std::string_view prefix) {
  if (index >= parts.size() || !parts[index].starts_with(prefix))
    throw UsageError(fmt::format("the SCRAM message lacks its attribute {}", prefix));
  return parts[index].substr(prefix.size());
}

}  // namespace

ScramVerifier scramVerifierOf(const std::string& password, const std::string& salt, uint32_t iterations) {
  std::string salted(SHA256_DIGEST_LENGTH, '\0');
  if (PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()), bytesOf(salt),
                        static_cast<int>(salt.size()), static_cast<int>(iterations), EVP_sha256(), SHA256_DIGEST_LENGTH,
                        bytesOf(salted)) != 1) {
    throw std::runtime_error("PBKDF2 failed");
  }
  return {toBase64(salt), iterations, toBase64(sha256(hmacSha256(salted, "Client Key"))),
          toBase64(hmacSha256(salted, "Server Key"))};
}

std::string ScramExchange::challenge(std::string_view clientFirst) {
  header_ = clientFirst.substr(0, 3);
  if (header_ != "n,," && header_ != "y,,")
    throw UsageError("SCRAM is offered without channel binding, and without an authorisation identity");
  const std::string_view bare = clientFirst.substr(header_.size());
  const std::vector<std::string_view> parts = split(bare, ',');
  attributeOf(parts, 0, "n=");
  nonce_.insert(0, attributeOf(parts, 1, "r="));
  const std::string serverFirst = fmt::format("r={},s={},i={}", nonce_, verifier_.salt, verifier_.iterations);
  transcript_ = fmt::format("{},{},", bare, serverFirst);
  return serverFirst;
}

std::optional<std::string> ScramExchange::verify(std::string_view clientFinal) const {
  const std::vector<std::string_view> parts = split(clientFinal, ',');
  if (attributeOf(parts, 0, "c=") != toBase64(header_) || attributeOf(parts, 1, "r=") != nonce_)
    throw UsageError("the SCRAM message belongs to another exchange");
  std::string clientKey = hashFromBase64(attributeOf(parts, parts.size() - 1, "p="));
  const std::string transcript = transcript_ + std::string(clientFinal.substr(0, clientFinal.rfind(',')));
  const std::string storedKey = hashFromBase64(verifier_.storedKey);
  const std::string signature = hmacSha256(storedKey, transcript);
  for (size_t index = 0; index < clientKey.size(); ++index) clientKey[index] ^= signature[index];
  if (!tokensMatch(sha256(clientKey), storedKey)) return std::nullopt;
  return "v=" + toBase64(hmacSha256(hashFromBase64(verifier_.serverKey), transcript));
}

}  // namespace bobbin
