#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "common/http/client.h"
#include "common/units.h"
#include "exchange/local/fetch_protocol.h"

namespace bobbin {

struct FetchOptions {
  std::function<std::string(const JobId&)> jobToken;
  std::shared_ptr<http::TlsContext> tls;
  /// How long a server may be silent.
  Duration timeout = std::chrono::seconds(10);
  /// What all fetches from other hosts together may hold ahead of their readers.
  uint64_t readAheadBytes = 16 * kMiB;
  /// Whether a server is so near that compressing would cost more than it saves.
  std::function<bool(const std::string& host)> isNear = isThisHost;
};

/// Keep-alive connections to pull servers. Thread-safe.
class ConnectionPool {
 public:
  explicit ConnectionPool(FetchOptions options) : options_(std::move(options)) {}

  const FetchOptions& options() const { return options_; }
  std::unique_ptr<http::Client> take(const std::string& address, std::function<bool()> cancelled);
  void giveBack(const std::string& address, std::unique_ptr<http::Client> client);
  void clear();
  bool isNear(const std::string& address);

  /// How many fetches share `readAheadBytes`.
  std::atomic<size_t> fetchesAhead = 0;

 private:
  const FetchOptions options_;
  std::mutex mutex_;
  std::multimap<std::string, std::unique_ptr<http::Client>> idle_;
  std::map<std::string, bool> nearness_;
};

/// The body of one fetch URI, which is asked for at once. For one thread.
class Fetch {
 public:
  /// The body is not what it was when the fetch began, so some of its sinks have been lost since.
  class Changed : public std::exception {};

  Fetch(std::string address, FetchUri uri) : address_(std::move(address)), uri_(std::move(uri)) {}
  virtual ~Fetch() = default;

  /// Throws a NetworkError when the server stays out of reach, or Changed.
  virtual void readExactly(std::span<char> buffer) = 0;

  const FetchUri& uri() const { return uri_; }
  const std::string& address() const { return address_; }

 private:
  const std::string address_;
  const FetchUri uri_;
};

/// A fetch's requests: the first, and those that resume it where it broke off. For one thread.
class FetchConnection {
 public:
  enum class Encoding : uint8_t { Plain, Blocks };

  FetchConnection(ConnectionPool& pool, const Fetch& fetch, Encoding encoding, std::function<bool()> cancelled);
  ~FetchConnection();

  void send();
  /// For a plain body.
  size_t readSome(std::span<char> buffer);
  /// For a compressed body. A block that is damaged on the way is asked for again.
  Page readBlock();
  bool isAtEnd() const { return offset_ == total_; }

 private:
  enum class Phase : uint8_t { Unsent, Sent, Reading };

  /// Runs `read` with the body open at `offset_`, again if the connection breaks.
  void resuming(const std::function<void()>& read);
  void receiveHead();
  size_t readBody(std::span<char> buffer);

  ConnectionPool& pool_;
  const Fetch& fetch_;
  const Encoding encoding_;
  std::unique_ptr<http::Client> client_;
  Phase phase_ = Phase::Unsent;
  uint64_t offset_ = 0;
  std::optional<uint64_t> total_;
};

/// A fetch from this host. The server fills the socket's buffers meanwhile, and each byte is copied once, from there.
class PlainFetch : public Fetch {
 public:
  PlainFetch(ConnectionPool& pool, std::string address, FetchUri uri, std::function<bool()> cancelled);

  void readExactly(std::span<char> buffer) override;

 private:
  FetchConnection connection_;
};

}  // namespace bobbin
