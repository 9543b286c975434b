#include "storage/storages.h"

#include <dlfcn.h>

#include <algorithm>
#include <ranges>

#include "common/process/process.h"
#include "common/text.h"
#include "storage/s3_storage.h"

namespace bobbin {
namespace {

/// The AWS SDK is a dozen shared libraries. As a plug-in it slows the start of only those processes that use S3.
std::unique_ptr<S3Client> loadS3(const S3Secret& access) {
  const fs::path programs = fs::path(selfPath()).parent_path();
  std::string problems;
  // In a release, then in the build tree from the program's and the tests' folders.
  for (const char* folder : {"../lib", "../storage"}) {
    if (void* plugin = dlopen((programs / folder / "libbobbin_s3.so").c_str(), RTLD_NOW)) {
      using Factory = S3Client* (*)(const S3Secret*);
      return std::unique_ptr<S3Client>(reinterpret_cast<Factory>(dlsym(plugin, "bobbinOpenS3Client"))(&access));
    }
    problems += std::string("\n") + dlerror();
  }
  throw Error(ErrorKind::User, "cannot load S3 support:" + problems);
}

}  // namespace

Storages::Storages(S3Settings s3) { accounts_.push_back({{.place = std::move(s3), .usesDaemonsKeys = true}}); }

Storages::Storages(std::unique_ptr<S3Client> client) { accounts_.push_back({.client = std::move(client)}); }

Storages::~Storages() = default;

void Storages::useSecrets(const std::vector<S3Secret>& secrets, const std::set<uint32_t>& inForce) {
  const std::lock_guard lock(mutex_);
  inForce_.clear();
  const S3Settings& cluster = accounts_.front().secret.place;
  for (const uint32_t number : inForce) {
    if (number >= secrets.size()) throw Error(ErrorKind::User, kSecretsLost);
    S3Secret secret = secrets[number];
    if (secret.place.endpoint.empty()) secret.place.endpoint = cluster.endpoint;
    if (secret.place.region.empty()) secret.place.region = cluster.region;
    if (secret.usesDaemonsKeys && secret.place.endpoint != cluster.endpoint) {
      throw Error(ErrorKind::User,
                  "a secret with PROVIDER credential_chain signs with the cluster's keys, so its "
                  "ENDPOINT must be the cluster's s3_endpoint; give it a KEY_ID and a SECRET instead");
    }
    const auto known = std::ranges::find(accounts_, secret, &Account::secret);
    inForce_[number] = known != accounts_.end() ? &*known : &accounts_.emplace_back(std::move(secret));
  }
}

std::set<uint32_t> Storages::secretsInForce() {
  const std::lock_guard lock(mutex_);
  const auto numbers = std::views::keys(inForce_);
  return {numbers.begin(), numbers.end()};
}

std::optional<uint32_t> Storages::secretFor(std::string_view path) {
  if (!reserved_.empty() && isAtOrBelow(path, reserved_)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  std::optional<uint32_t> best;
  size_t longest = 0;
  for (const auto& [number, account] : inForce_) {
    for (const std::string& scope : account->secret.scopes) {
      if (!path.starts_with(scope) || scope.size() < longest) continue;
      best = number;
      longest = scope.size();
    }
  }
  return best;
}

Storages::Account& Storages::accountFor(std::string_view path) {
  const std::optional<uint32_t> secret = secretFor(path);
  const std::lock_guard lock(mutex_);
  Account& account = secret && inForce_.contains(*secret) ? *inForce_[*secret] : accounts_.front();
  if (!account.client) account.client = loadS3(account.secret);
  if (!account.storage) account.storage = std::make_unique<S3Storage>(*account.client);
  return account;
}

Storage& Storages::of(std::string_view path) { return isS3Path(path) ? *accountFor(path).storage : local_; }

S3Client& Storages::s3Client(std::string_view path) { return *accountFor(path).client; }

}  // namespace bobbin
