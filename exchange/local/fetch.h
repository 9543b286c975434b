#pragma once

#include <map>
#include <mutex>

#include "common/http/client.h"
#include "exchange/local/fetch_protocol.h"

namespace bobbin {

struct FetchOptions {
  std::function<std::string(const JobId&)> jobToken;
  std::shared_ptr<http::TlsContext> tls;
  /// How long a server may be silent.
  Duration timeout = std::chrono::seconds(10);
};

/// Keep-alive connections to pull servers. Thread-safe.
class ConnectionPool {
 public:
  explicit ConnectionPool(FetchOptions options) : options_(std::move(options)) {}

  const FetchOptions& options() const { return options_; }
  std::unique_ptr<http::Client> take(const std::string& address, std::function<bool()> cancelled);
  void giveBack(const std::string& address, std::unique_ptr<http::Client> client);
  void clear();

 private:
  const FetchOptions options_;
  std::mutex mutex_;
  std::multimap<std::string, std::unique_ptr<http::Client>> idle_;
};

/// The body of one fetch URI, resumed where it broke off. For one thread.
class Fetch {
 public:
  /// The body is not what it was when the fetch began, so some of its sinks have been lost since.
  class Changed : public std::exception {};

  Fetch(ConnectionPool& pool, std::string address, FetchUri uri, std::function<bool()> cancelled);
  ~Fetch();

  /// Sends the request ahead of the first read, so that the server fills the socket's buffers meanwhile.
  void start();
  /// Throws a NetworkError when the server stays out of reach, or Changed.
  void readExactly(std::span<char> buffer);

  const FetchUri& uri() const { return uri_; }
  const std::string& address() const { return address_; }

 private:
  enum class Phase : uint8_t { Unsent, Sent, Reading };

  size_t readSome(std::span<char> buffer);

  ConnectionPool& pool_;
  const std::string address_;
  const FetchUri uri_;
  std::unique_ptr<http::Client> client_;
  Phase phase_ = Phase::Unsent;
  uint64_t offset_ = 0;
  std::optional<uint64_t> total_;
};

}  // namespace bobbin
