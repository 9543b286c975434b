#pragma once

#include <string>
#include <vector>

namespace bobbin {

/// Where S3 is. Empty fields leave it to the AWS environment variables and profile.
struct S3Settings {
  std::string endpoint;
  std::string region;

  bool operator==(const S3Settings&) const = default;
};

/// What a script's CREATE SECRET says. It is held in memory only: all that is stored or shown has its number instead,
/// which is its place in `JobSpec::secrets`.
struct S3Secret {
  /// The beginnings of the paths that it is for.
  std::vector<std::string> scopes;
  S3Settings place;
  bool usesPathStyle = false;
  /// Otherwise the keys below sign, or nothing does if they are empty.
  bool usesDaemonsKeys = false;
  std::string keyId;
  std::string key;
  std::string sessionToken;

  bool operator==(const S3Secret&) const = default;
};

constexpr const char* kSecretsLost =
    "the job cannot resume: the values of its CREATE SECRET were kept only in the memory of a coordinator that has "
    "since stopped. Submit it again";

}  // namespace bobbin
