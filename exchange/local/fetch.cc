#include "exchange/local/fetch.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/invariant.h"
#include "common/log.h"
#include "exchange/block_codec.h"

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

bool ConnectionPool::isNear(const std::string& address) {
  const std::lock_guard lock(mutex_);
  if (!nearness_.contains(address)) nearness_[address] = options_.isNear(Endpoint::parse(address).host);
  return nearness_[address];
}

FetchConnection::FetchConnection(ConnectionPool& pool, const Fetch& fetch, Encoding encoding,
                                 std::function<bool()> cancelled)
    : pool_(pool), fetch_(fetch), encoding_(encoding), client_(pool.take(fetch.address(), std::move(cancelled))) {}

FetchConnection::~FetchConnection() {
  if (isAtEnd()) pool_.giveBack(fetch_.address(), std::move(client_));
}

void FetchConnection::send() {
  invariant(phase_ == Phase::Unsent, "a fetch has one request under way");
  http::Request request{"GET", fetch_.uri().toString()};
  request.headers["authorization"] = "Bearer " + pool_.options().jobToken(fetch_.uri().exchange.job);
  if (encoding_ == Encoding::Blocks) request.headers["accept-encoding"] = kBlockEncoding;
  if (offset_ > 0) request.headers["range"] = fmt::format("bytes={}-", offset_);
  client_->send(request);
  phase_ = Phase::Sent;
}

void FetchConnection::receiveHead() {
  http::Response head = client_->receiveHead();
  if (head.status == 416) throw Fetch::Changed();
  if (head.status != (offset_ > 0 ? 206 : 200))
    throw NetworkError(fmt::format("it answered with status {}", head.status));
  const char* lengthHeader = encoding_ == Encoding::Plain ? "content-length" : kPlainLengthHeader;
  const uint64_t total = offset_ + toInteger<uint64_t>(head.headers[lengthHeader]).value_or(0);
  if (total_ && total_ != total) throw Fetch::Changed();
  total_ = total;
  phase_ = Phase::Reading;
}

void FetchConnection::resuming(const std::function<void()>& read) {
  constexpr int kTriesWithoutProgress = 3;
  for (int tries = 1;; ++tries) {
    const TimePoint began = steadyNow();
    try {
      if (phase_ == Phase::Unsent) send();
      if (phase_ == Phase::Sent) receiveHead();
      return read();
    } catch (const NetworkError& error) {
      // A cut connection is tried again at once. A silent server has already had its time.
      const bool wasSilent = steadyNow() - began >= pool_.options().timeout;
      if (wasSilent || tries == kTriesWithoutProgress) throw;
      log::info("resuming a fetch", {{"address", fetch_.address()}, {"offset", offset_}, {"reason", error.what()}});
      phase_ = Phase::Unsent;
    }
  }
}

size_t FetchConnection::readBody(std::span<char> buffer) {
  const size_t count = client_->readBody(buffer);
  if (count == 0) throw NetworkError("its answer ended early");
  return count;
}

size_t FetchConnection::readSome(std::span<char> buffer) {
  size_t count = 0;
  resuming([&] { count = readBody(buffer); });
  offset_ += count;
  return count;
}

Page FetchConnection::readBlock() {
  const auto fill = [&](std::span<char> buffer) {
    while (!buffer.empty()) buffer = buffer.subspan(readBody(buffer));
  };
  Page block(0);
  resuming([&] {
    try {
      block = readFrame(fill, 2 * kFetchBlockBytes);
      const uint64_t end = offset_ + decompressedSize(block.view());
      // Only a connection whose last chunk was read can be used again.
      if (end == total_) client_->readWholeBody();
      offset_ = end;
    } catch (const CorruptData& error) {
      throw NetworkError(error.what());
    }
  });
  return block;
}

PlainFetch::PlainFetch(ConnectionPool& pool, std::string address, FetchUri uri, std::function<bool()> cancelled)
    : Fetch(std::move(address), std::move(uri)),
      connection_(pool, *this, FetchConnection::Encoding::Plain, std::move(cancelled)) {
  try {
    connection_.send();
  } catch (const NetworkError& error) {
    log::info("a fetch waits for its first read", {{"address", this->address()}, {"reason", error.what()}});
  }
}

void PlainFetch::readExactly(std::span<char> buffer) {
  while (!buffer.empty()) buffer = buffer.subspan(connection_.readSome(buffer));
}

}  // namespace bobbin
