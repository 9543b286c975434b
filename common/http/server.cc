#include "common/http/server.h"

#include <fmt/format.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>
#include <thread>

#include "common/error.h"
#include "common/http/beast_stream.h"
#include "common/log.h"
#include "common/units.h"

namespace bobbin::http {

namespace asio = boost::asio;
namespace beast = boost::beast;

void Responder::send(const Response& response) {
  begin(response, response.body.size());
  write(response.body);
}

void Responder::begin(const Response& head, std::optional<uint64_t> length) {
  begun_ = true;
  remaining_ = length;
  Headers headers = head.headers;
  headers["x-content-type-options"] = "nosniff";
  if (length) {
    headers["content-length"] = std::to_string(*length);
  } else {
    headers["transfer-encoding"] = "chunked";
  }
  const std::string_view reason = obsolete_reason(beast::http::int_to_status(head.status));
  connection_.write(fmt::format("HTTP/1.1 {} {}\r\n{}", head.status, reason, formatHeaders(headers)), length != 0);
}

void Responder::write(std::string_view piece) {
  if (piece.empty()) return;
  if (remaining_) {
    *remaining_ -= piece.size();
    connection_.write(piece, *remaining_ > 0);
  } else {
    connection_.write(fmt::format("{:x}\r\n{}\r\n", piece.size(), piece));
  }
}

void Responder::sendFile(const Fd& file, uint64_t offset, uint64_t size) {
  remaining_ = remaining_.value_or(size) - size;
  connection_.sendFile(file, offset, size);
}

void Responder::finish() {
  if (!remaining_) connection_.write("0\r\n\r\n");
}

namespace {

/// The requests of one connection.
class Session {
 public:
  Session(Connection& connection, const ServerOptions& options) : connection_(connection), options_(options) {}

  /// Returns whether the connection can take another request.
  bool serveOne() {
    const ServerLimits& limits = options_.limits;
    connection_.setPatience({limits.requestTimeout});
    connection_.setDeadline(steadyNow() + limits.requestTimeout);
    BeastStream stream{connection_};
    beast::http::request_parser<beast::http::string_body> parser;
    parser.header_limit(limits.headerBytes);
    parser.body_limit(limits.bodyBytes);

    beast::error_code error;
    beast::http::read_header(stream, buffer_, parser, error);
    if (error) return refuse(error);
    auto& message = parser.get();
    Request request{message.method_string(), message.target(), toHeaders(message)};
    if (!options_.authorize(request)) {
      Response refusal = Response::error(401, "UNAUTHORIZED", "the secret is missing or wrong");
      refusal.headers["www-authenticate"] = "Bearer";
      return refuse(refusal);
    }
    if (request.header("expect") == "100-continue") connection_.write("HTTP/1.1 100 Continue\r\n\r\n");
    beast::http::read(stream, buffer_, parser, error);
    if (error) return refuse(error);
    request.body = std::move(message.body());

    connection_.setPatience({limits.sendTimeout});
    connection_.setDeadline(TimePoint::max());
    return respond(request) && message.keep_alive() && request.method != "HEAD";
  }

 private:
  bool respond(const Request& request) {
    Responder responder(connection_);
    try {
      options_.handle(request, responder);
    } catch (const NetworkError&) {
      return false;
    } catch (const std::exception& error) {
      log::warn("a request failed", {{"path", request.path()}, {"error", error.what()}});
      if (responder.hasBegun()) return false;
      responder.send(Response::error(500, "INTERNAL_ERROR", error.what()));
    }
    responder.finish();
    return true;
  }

  bool refuse(const beast::error_code& error) {
    using Code = beast::http::error;
    if (error == Code::end_of_stream) return false;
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
    ::shutdown(connection_.descriptor(), SHUT_WR);
    const TimePoint deadline = steadyNow() + std::chrono::seconds(2);
    connection_.setDeadline(deadline);
    std::array<char, 16384> discarded;
    while (steadyNow() < deadline && connection_.readSome(discarded) > 0) {
    }
    return false;
  }

  Connection& connection_;
  const ServerOptions& options_;
  beast::flat_buffer buffer_;
};

}  // namespace

class Server::Impl {
 public:
  Impl(Listener listener, ServerOptions options)
      : options_(std::move(options)), listener_(io_, listener.socket.release()) {
    awaitClient();
    acceptor_ = std::thread([this] { io_.run(); });
  }

  ~Impl() {
    io_.stop();
    acceptor_.join();
    for (Client& client : clients_) ::shutdown(client.connection->descriptor(), SHUT_RDWR);
    for (Client& client : clients_) client.thread.join();
  }

 private:
  struct Client {
    std::unique_ptr<Connection> connection;
    std::thread thread;
    /// Set once a request has been served, which takes a valid token on any path but the public ones.
    std::atomic<bool> known = false;
    bool evicted = false;
  };

  void awaitClient() {
    listener_.async_wait(asio::posix::descriptor_base::wait_read, [this](const beast::error_code&) {
      try {
        while (Fd socket{accept4(listener_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC)}) admit(std::move(socket));
      } catch (const std::exception& error) {
        log::warn("cannot serve a connection", {{"error", error.what()}});
      }
      awaitClient();
    });
  }

  /// At the limit, the oldest connection that has never asked for anything makes room.
  bool makeRoom() {
    if (clients_.size() < options_.limits.connections) return true;
    const auto silent = std::ranges::find_if(clients_, [](const Client& c) { return !c.known && !c.evicted; });
    if (silent == clients_.end()) return false;
    silent->evicted = true;
    ::shutdown(silent->connection->descriptor(), SHUT_RDWR);
    return true;
  }

  void admit(Fd socket) {
    if (!makeRoom()) {
      if (options_.tls) return;
      Connection connection(std::move(socket), nullptr, {Duration::zero()});
      const std::string reason = fmt::format("over the limit of {} connections", options_.limits.connections);
      Responder(connection).send(Response::error(503, "BUSY", reason));
      return;
    }
    auto connection = std::make_unique<Connection>(std::move(socket), options_.tls.get(), Patience{});
    const auto client = clients_.emplace(clients_.end(), std::move(connection));
    try {
      client->thread = std::thread([this, client] { serve(client); });
    } catch (...) {
      clients_.erase(client);
      throw;
    }
  }

  void serve(std::list<Client>::iterator client) {
    ServerOptions options = options_;
    options.authorize = [&](const Request& request) { return client->known = options_.authorize(request); };
    try {
      for (Session session(*client->connection, options); session.serveOne();) {
      }
    } catch (const NetworkError&) {  // NOLINT(bugprone-empty-catch): the client left or stalled.
    } catch (const std::exception& error) {
      log::warn("a connection failed", {{"error", error.what()}});
    }
    asio::post(io_, [this, client] {
      client->thread.join();
      clients_.erase(client);
    });
  }

  const ServerOptions options_;
  asio::io_context io_;
  asio::posix::stream_descriptor listener_;
  /// Changed only by the acceptor's thread.
  std::list<Client> clients_;
  std::thread acceptor_;
};

Server::Server(Listener listener, ServerOptions options)
    : impl_(std::make_unique<Impl>(std::move(listener), std::move(options))) {}

Server::~Server() = default;

}  // namespace bobbin::http
