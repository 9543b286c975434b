#include "common/http/server.h"

#include <fmt/format.h>

#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>
#include <thread>

#include "common/error.h"
#include "common/http/connection.h"
#include "common/invariant.h"
#include "common/log.h"
#include "common/units.h"

namespace bobbin::http {

void Responder::send(const Response& response) {
  begin(response, response.body.size());
  write(response.body);
}

void Responder::begin(const Response& head, std::optional<uint64_t> length) {
  invariant(!begun_, "a request is answered once");
  begun_ = true;
  remaining_ = length;
  beast::http::response<beast::http::string_body> message;
  setHeaders(message, head.headers);
  message.set("x-content-type-options", "nosniff");
  length ? message.content_length(*length) : message.chunked(true);
  connection_.socket.moreFollows = length != 0;
  connection_.write(beast::http::fields::writer(message, message.version(), head.status).get());
}

void Responder::account(uint64_t bodyBytes) {
  invariant(remaining_ >= bodyBytes, "a body stays within its stated length");
  *remaining_ -= bodyBytes;
  connection_.socket.moreFollows = remaining_ > 0;
}

void Responder::write(std::string_view piece) {
  if (piece.empty()) return;
  if (remaining_) {
    account(piece.size());
    connection_.write(asio::buffer(piece));
  } else {
    connection_.socket.moreFollows = false;
    connection_.write(beast::http::make_chunk(asio::buffer(piece)));
  }
}

void Responder::sendFile(const Fd& file, uint64_t offset, uint64_t size) {
  account(size);
  connection_.sendFile(file, offset, size);
}

void Responder::finish() {
  invariant(begun_ && remaining_.value_or(0) == 0, "a handler sends a whole response");
  connection_.socket.moreFollows = false;
  if (!remaining_) connection_.write(beast::http::make_chunk_last());
}

/// The requests of one connection, served on a thread of its own.
class Session {
 public:
  Session(tcp::socket socket, const ServerOptions& options) : connection_(std::move(socket)), options_(options) {}

  /// Returns when the client leaves or falls silent between requests. Anything else throws.
  void serve() {
    awaitRequest();
    const ErrorCode error = connection_.accept(options_.tls.get());
    if (error == asio::error::eof) return;
    throwIfFailed(error);
    while (serveOne()) awaitRequest();
  }

  /// Never waits. With TLS, the client only sees the connection close.
  void turnAway() {
    if (options_.tls) return;
    connection_.socket.patience = {Duration::zero()};
    throwIfFailed(connection_.accept(nullptr));
    const std::string reason = fmt::format("over the limit of {} connections", options_.limits.connections);
    Responder(connection_).send(Response::error(503, "BUSY", reason));
  }

  /// This and the next are for the acceptor's thread.
  void cut() {
    isCut_ = true;
    ::shutdown(connection_.socket.native_handle(), SHUT_RDWR);
  }
  bool isEvictable() const { return !isKnown_ && !isCut_; }

  std::thread thread;

 private:
  void awaitRequest() {
    connection_.socket.patience = {options_.limits.requestTimeout};
    connection_.socket.deadline = steadyNow() + options_.limits.requestTimeout;
  }

  /// Returns whether the connection can take another request.
  bool serveOne() {
    beast::http::request_parser<beast::http::string_body> parser;
    parser.header_limit(options_.limits.headerBytes);
    parser.body_limit(options_.limits.bodyBytes);
    ErrorCode error;
    beast::http::read_header(connection_, buffer_, parser, error);
    if (error) return parser.got_some() && refuse(error);

    auto& message = parser.get();
    Request request{message.method_string(), message.target(), toHeaders(message)};
    isKnown_ = options_.authorize(request);
    if (!isKnown_) {
      Response refusal = Response::error(401, "UNAUTHORIZED", "the secret is missing or wrong");
      refusal.headers["www-authenticate"] = "Bearer";
      return refuse(refusal);
    }
    if (request.header("expect") == "100-continue") {
      connection_.write(asio::buffer(std::string_view("HTTP/1.1 100 Continue\r\n\r\n")));
    }
    beast::http::read(connection_, buffer_, parser, error);
    if (error) return refuse(error);
    request.body = std::move(message.body());
    return respond(request) && message.keep_alive() && request.method != "HEAD";
  }

  bool respond(const Request& request) {
    connection_.socket.patience = {options_.limits.sendTimeout};
    connection_.socket.deadline = TimePoint::max();
    Responder responder(connection_);
    try {
      options_.handle(request, responder);
      responder.finish();
    } catch (const NetworkError&) {
      throw;
    } catch (const std::exception& error) {
      log::warn("a request failed", {{"path", request.path()}, {"error", error.what()}});
      if (responder.hasBegun()) return false;
      responder.send(Response::error(500, "INTERNAL_ERROR", error.what()));
    }
    return true;
  }

  bool refuse(const ErrorCode& error) {
    using Code = beast::http::error;
    if (error.category() != make_error_code(Code::bad_method).category()) throwIfFailed(error);
    const auto tooLarge = [](unsigned status, std::string_view part, size_t limit) {
      return Response::error(status, "TOO_LARGE",
                             fmt::format("the request's {} is over the limit of {}", part, formatBytes(limit)));
    };
    if (error == Code::body_limit) return refuse(tooLarge(413, "body", options_.limits.bodyBytes));
    if (error == Code::header_limit) return refuse(tooLarge(431, "header", options_.limits.headerBytes));
    return refuse(Response::error(400, "BAD_REQUEST", "the request is not valid HTTP: " + error.message()));
  }

  bool refuse(Response response) {
    response.headers["connection"] = "close";
    Responder(connection_).send(response);
    // Closing on unread input resets the connection, and the client would never see why it was refused.
    PatientSocket& socket = connection_.socket;
    ::shutdown(socket.native_handle(), SHUT_WR);
    socket.deadline = steadyNow() + std::chrono::seconds(2);
    std::array<char, 16384> discarded;
    for (ErrorCode error; !error && steadyNow() < socket.deadline;) socket.read_some(asio::buffer(discarded), error);
    return false;
  }

  Connection connection_;
  const ServerOptions& options_;
  beast::flat_buffer buffer_;
  /// Set by a request that was let in, which takes a valid token on any path but the public ones.
  std::atomic<bool> isKnown_ = false;
  bool isCut_ = false;
};

class Server::Impl {
 public:
  Impl(Listener listener, ServerOptions options)
      // The family matters only to a socket that Asio opens itself.
      : options_(std::move(options)), acceptor_(io_, tcp::v6(), listener.socket.release()) {
    acceptNext();
    thread_ = std::thread([this] { io_.run(); });
  }

  ~Impl() {
    io_.stop();
    thread_.join();
    for (Session& session : sessions_) session.cut();
    for (Session& session : sessions_) session.thread.join();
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
    if (sessions_.size() >= options_.limits.connections) {
      const auto silent = std::ranges::find_if(sessions_, &Session::isEvictable);
      if (silent == sessions_.end()) return Session(std::move(socket), options_).turnAway();
      silent->cut();
    }
    // Kept apart until its thread has started, which may fail.
    std::list<Session> added;
    const auto session = added.emplace(added.end(), std::move(socket), options_);
    session->thread = std::thread([this, session] {
      logFailureOf([&] { session->serve(); });
      asio::post(io_, [this, session] {
        session->thread.join();
        sessions_.erase(session);
      });
    });
    sessions_.splice(sessions_.end(), added);
  }

  void logFailureOf(const std::function<void()>& work) {
    try {
      work();
    } catch (const NetworkError& error) {
      brokenConnections_.info("an HTTP connection broke", {{"reason", error.what()}});
    } catch (const std::exception& error) {
      ownFailures_.warn("cannot serve a connection", {{"error", error.what()}});
    }
  }

  const ServerOptions options_;
  log::Throttle ownFailures_;
  log::Throttle brokenConnections_;
  /// Owns the sessions' sockets, so that their traffic does not wake the acceptor's thread. It must outlive `io_`,
  /// whose pending accept holds one of them.
  asio::io_context neverRun_;
  asio::io_context io_;
  tcp::acceptor acceptor_;
  asio::steady_timer pause_{io_};
  /// Changed only by the acceptor's thread.
  std::list<Session> sessions_;
  std::thread thread_;
};

Server::Server(Listener listener, ServerOptions options)
    : impl_(std::make_unique<Impl>(std::move(listener), std::move(options))) {}

Server::~Server() = default;

}  // namespace bobbin::http
