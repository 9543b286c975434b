#pragma once

#include <atomic>
#include <span>

#include "common/http/client.h"

namespace bobbin::http {

class Connection;

/// An accepted connection, for a protocol to read and write. Calls block, and throw a NetworkError. For one thread.
class Stream {
 public:
  explicit Stream(Connection& connection) : connection_(connection) {}

  /// `deadline` bounds the sum of all later waits.
  void setPatience(Patience patience, TimePoint deadline = TimePoint::max());
  /// Never returns 0.
  size_t readSome(std::span<char> buffer);
  void write(std::string_view bytes);
  void startTls(const TlsContext& tls);
  /// Whether the peer has closed its side, or no longer answers the kernel's probes. Never waits.
  bool hasHungUp() const;
  /// Reads and drops, for a moment, what the peer still sends. Closing on unread input would reset the connection, and
  /// the peer would never see the last words.
  void linger();

  std::string peerAddress() const;
  Connection& connection() const { return connection_; }

  /// Set once the peer has shown a valid token. Until then it may be cut off, to make room for another.
  std::atomic<bool> isKnown = false;

 private:
  Connection& connection_;
};

struct StreamServerOptions {
  /// For the log.
  std::string protocol;
  size_t connections = 0;
  /// The connection is closed when this returns or throws.
  std::function<void(Stream&)> serve;
  /// Says that there is no room. Its stream never waits.
  std::function<void(Stream&)> turnAway;
};

/// Accepts connections, and serves each on a thread of its own. The destructor cuts them, and waits for those threads.
class StreamServer {
 public:
  StreamServer(Listener listener, StreamServerOptions options);
  ~StreamServer();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace bobbin::http
