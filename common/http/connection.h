#pragma once

#include <functional>
#include <memory>
#include <span>

#include "common/clock.h"
#include "common/endpoint.h"

struct ssl_st;
struct ssl_ctx_st;

namespace bobbin::http {

/// OpenSSL's settings for one side of many connections. Thread-safe. Bad files throw a UsageError.
class TlsContext {
 public:
  /// Null where `files` do not ask for TLS.
  static std::shared_ptr<TlsContext> forServer(const TlsFiles& files);
  /// Trusts `ca`, or the system's authorities where it is empty.
  static std::shared_ptr<TlsContext> forClient(const std::string& ca);

  explicit TlsContext(ssl_ctx_st* context) : context_(context) {}
  TlsContext(const TlsContext&) = delete;
  ~TlsContext();
  ssl_ctx_st* get() const { return context_; }

 private:
  ssl_ctx_st* context_;
};

/// How long a call may block.
struct Patience {
  /// The longest time without progress.
  Duration idle = std::chrono::seconds(30);
  /// Asked several times a second while blocked; true abandons the call.
  std::function<bool()> cancelled;
};

/// A blocking TCP or TLS stream on which every wait ends. Failures throw a NetworkError. For one thread.
class Connection {
 public:
  static std::unique_ptr<Connection> connect(const Endpoint& peer, const TlsContext* tls, const Patience& patience);

  /// Takes an accepted socket. A TLS handshake happens in the first read.
  Connection(Fd socket, const TlsContext* tls, Patience patience);
  Connection(const Connection&) = delete;
  ~Connection();

  void setPatience(Patience patience) { patience_ = std::move(patience); }
  /// Bounds the sum of the following waits, which `Patience` alone does not do for a peer that trickles.
  void setDeadline(TimePoint deadline) { deadline_ = deadline; }

  /// Returns 0 at the end of the stream.
  size_t readSome(std::span<char> buffer);
  /// With `more`, small writes are held back to share a packet with the next.
  void write(std::string_view data, bool more = false);
  void sendFile(const Fd& file, uint64_t offset, uint64_t size);

  int descriptor() const { return socket_.get(); }

 private:
  void await(short events);
  /// Repeats `call` until it moves bytes or meets the end, and returns the count.
  size_t transfer(short events, const std::function<ssize_t()>& call);

  Fd socket_;
  ssl_st* tls_ = nullptr;
  Patience patience_;
  TimePoint deadline_ = TimePoint::max();
};

}  // namespace bobbin::http
