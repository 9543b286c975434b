#include "exchange/local/fetch.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/invariant.h"
#include "common/log.h"
#include "common/units.h"

namespace bobbin {

std::unique_ptr<http::Client> ConnectionPool::take(const std::string& address, std::function<bool()> cancelled) {
  http::Patience patience{options_.timeout, std::move(cancelled)};
  const std::lock_guard lock(mutex_);
  if (auto idle = idle_.extract(address)) {
    idle.mapped()->setPatience(std::move(patience));
    return std::move(idle.mapped());
  }
  return std::make_unique<http::Client>(Endpoint::parse(address), options_.tls, std::move(patience));
}

void ConnectionPool::giveBack(const std::string& address, std::unique_ptr<http::Client> client) {
  // Each idle connection holds a thread on its server.
  constexpr size_t kMaxIdle = 32;
  constexpr size_t kMaxIdlePerServer = 4;
  const std::lock_guard lock(mutex_);
  if (idle_.size() < kMaxIdle && idle_.count(address) < kMaxIdlePerServer) idle_.emplace(address, std::move(client));
}

void ConnectionPool::clear() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

Fetch::Fetch(ConnectionPool& pool, std::string address, FetchUri uri, std::function<bool()> cancelled)
    : pool_(pool),
      address_(std::move(address)),
      uri_(std::move(uri)),
      client_(pool.take(address_, std::move(cancelled))) {}

Fetch::~Fetch() {
  if (offset_ == total_) pool_.giveBack(address_, std::move(client_));
}

void Fetch::start() {
  invariant(phase_ == Phase::Unsent, "a fetch has one request under way");
  http::Request request{"GET", uri_.toString()};
  request.headers["authorization"] = "Bearer " + pool_.options().jobToken(uri_.exchange.job);
  if (offset_ > 0) request.headers["range"] = fmt::format("bytes={}-", offset_);
  client_->send(request);
  phase_ = Phase::Sent;
}

size_t Fetch::readSome(std::span<char> buffer) {
  if (phase_ == Phase::Unsent) start();
  if (phase_ == Phase::Sent) {
    http::Response head = client_->receiveHead();
    if (head.status == 416) throw Changed();
    if (head.status != (offset_ > 0 ? 206 : 200))
      throw NetworkError(fmt::format("it answered with status {}", head.status));
    const uint64_t total = offset_ + toInteger<uint64_t>(head.headers["content-length"]).value_or(0);
    if (total_ && total_ != total) throw Changed();
    total_ = total;
    phase_ = Phase::Reading;
  }
  const size_t count = client_->readBody(buffer);
  if (count == 0) throw NetworkError("its answer ended early");
  offset_ += count;
  return count;
}

void Fetch::readExactly(std::span<char> buffer) {
  constexpr int kTriesWithoutProgress = 3;
  for (int failures = 0; !buffer.empty();) {
    const TimePoint began = steadyNow();
    try {
      buffer = buffer.subspan(readSome(buffer));
      failures = 0;
    } catch (const NetworkError& error) {
      // A cut connection is tried again at once. A silent server has already had its time.
      ++failures;
      const bool wasSilent = steadyNow() - began >= pool_.options().timeout;
      if (wasSilent || failures == kTriesWithoutProgress) throw;
      log::info("resuming a fetch", {{"address", address_}, {"offset", offset_}, {"reason", error.what()}});
      phase_ = Phase::Unsent;
    }
  }
}

}  // namespace bobbin
