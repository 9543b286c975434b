#include "common/http/stream_server.h"

#include <boost/asio/steady_timer.hpp>
#include <list>
#include <thread>

#include "common/error.h"
#include "common/http/connection.h"
#include "common/log.h"

namespace bobbin::http {

void Stream::setPatience(Patience patience, TimePoint deadline) {
  connection_.socket.patience = std::move(patience);
  connection_.socket.deadline = deadline;
}

size_t Stream::readSome(std::span<char> buffer) {
  ErrorCode error;
  const size_t count = connection_.read_some(asio::buffer(buffer.data(), buffer.size()), error);
  throwIfFailed(error);
  return count;
}

void Stream::write(std::string_view bytes) { connection_.write(asio::buffer(bytes)); }

void Stream::startTls(const TlsContext& tls) { throwIfFailed(connection_.acceptTls(tls)); }

bool Stream::hasHungUp() const {
  pollfd probe{connection_.socket.native_handle(), POLLRDHUP, 0};
  return poll(&probe, 1, 0) > 0;
}

void Stream::linger() {
  PatientSocket& socket = connection_.socket;
  ::shutdown(socket.native_handle(), SHUT_WR);
  socket.deadline = steadyNow() + std::chrono::seconds(2);
  std::array<char, 16384> discarded;
  for (ErrorCode error; !error && steadyNow() < socket.deadline;) socket.read_some(asio::buffer(discarded), error);
}

std::string Stream::peerAddress() const {
  ErrorCode error;
  const tcp::endpoint peer = connection_.socket.remote_endpoint(error);
  throwIfFailed(error);
  return Endpoint{peer.address().to_string(), peer.port()}.toString();
}

/// One connection, with its thread.
struct Peer {
  explicit Peer(tcp::socket socket) : connection(std::move(socket)) {
    connection.configureSocket();
    // A machine that has vanished is noticed after a minute.
    const int descriptor = connection.socket.native_handle();
    const auto set = [&](int level, int option, int value) {
      setsockopt(descriptor, level, option, &value, sizeof value);
    };
    set(SOL_SOCKET, SO_KEEPALIVE, 1);
    set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
    set(IPPROTO_TCP, TCP_KEEPCNT, 3);
  }

  /// This and the next are for the acceptor's thread.
  void cut() {
    isCut = true;
    ::shutdown(connection.socket.native_handle(), SHUT_RDWR);
  }
  bool isEvictable() const { return !stream.isKnown && !isCut; }

  Connection connection;
  Stream stream{connection};
  bool isCut = false;
  std::thread thread;
};

class StreamServer::Impl {
 public:
  Impl(Listener listener, StreamServerOptions options)
      // The family matters only to a socket that Asio opens itself.
      : options_(std::move(options)), acceptor_(io_, tcp::v6(), listener.socket.release()) {
    acceptNext();
    thread_ = std::thread([this] { io_.run(); });
  }

  ~Impl() {
    io_.stop();
    thread_.join();
    for (Peer& peer : peers_) peer.cut();
    for (Peer& peer : peers_) peer.thread.join();
  }

 private:
  void acceptNext() {
    acceptor_.async_accept(neverRun_, [this](const ErrorCode& error, tcp::socket socket) {
      if (error) {
        // Such as no descriptor being left, which trying again at once would not mend.
        ownFailures_.warn("cannot accept a connection", {{"error", error.message()}});
        pause_.expires_after(std::chrono::milliseconds(100));
        return pause_.async_wait([this](const ErrorCode&) { acceptNext(); });
      }
      logFailureOf([&] { admit(std::move(socket)); });
      acceptNext();
    });
  }

  /// At the limit, the oldest connection that has never asked for anything makes room.
  void admit(tcp::socket socket) {
    if (peers_.size() >= options_.connections) {
      const auto silent = std::ranges::find_if(peers_, &Peer::isEvictable);
      if (silent == peers_.end()) {
        Peer unwanted(std::move(socket));
        unwanted.stream.setPatience({Duration::zero()});
        return options_.turnAway(unwanted.stream);
      }
      silent->cut();
    }
    // Kept apart until its thread has started, which may fail.
    std::list<Peer> added;
    const auto peer = added.emplace(added.end(), std::move(socket));
    peer->thread = std::thread([this, peer] {
      logFailureOf([&] { options_.serve(peer->stream); });
      asio::post(io_, [this, peer] {
        peer->thread.join();
        peers_.erase(peer);
      });
    });
    peers_.splice(peers_.end(), added);
  }

  void logFailureOf(const std::function<void()>& work) {
    try {
      work();
    } catch (const NetworkError& error) {
      brokenConnections_.info("a connection broke", {{"protocol", options_.protocol}, {"reason", error.what()}});
    } catch (const std::exception& error) {
      ownFailures_.warn("cannot serve a connection", {{"error", error.what()}});
    }
  }

  const StreamServerOptions options_;
  log::Throttle ownFailures_;
  log::Throttle brokenConnections_;
  /// Owns the peers' sockets, so that their traffic does not wake the acceptor's thread. It must outlive `io_`,
  /// whose pending accept holds one of them.
  asio::io_context neverRun_;
  asio::io_context io_;
  tcp::acceptor acceptor_;
  asio::steady_timer pause_{io_};
  /// Changed only by the acceptor's thread.
  std::list<Peer> peers_;
  std::thread thread_;
};

StreamServer::StreamServer(Listener listener, StreamServerOptions options)
    : impl_(std::make_unique<Impl>(std::move(listener), std::move(options))) {}

StreamServer::~StreamServer() = default;

}  // namespace bobbin::http
