#include "coordinator/frontends/postgres/server.h"

#include "coordinator/frontends/postgres/conversation.h"
#include "coordinator/frontends/postgres/login.h"

namespace bobbin::postgres {
namespace {

constexpr Duration kLoginTime = std::chrono::seconds(10);
/// Beside the sessions, for those that are logging in or cancelling.
constexpr size_t kSpareConnections = 256;

void hangUp(Channel& channel, const SqlError& reason) {
  channel.stream().setPatience({std::chrono::seconds(1)}, steadyNow() + std::chrono::seconds(1));
  channel.send('E', errorFields("FATAL", reason));
  channel.flush();
}

void turnAway(http::Stream& stream) {
  Channel channel(stream);
  channel.send('E', errorFields("FATAL", {"53300", "there are too many connections (max_connections)"}));
  channel.flush();
}

}  // namespace

Server::Server(Listener listener, Service& service, const CoordinatorConfig& config)
    : service_(service),
      config_(config),
      tls_(http::TlsContext::forServer(config.tls)),
      streams_(std::move(listener), {"PostgreSQL", config.maxConnections + kSpareConnections,
                                     [this](http::Stream& stream) { serve(stream); }, turnAway}) {}

void Server::serve(http::Stream& stream) {
  stream.setPatience({kLoginTime}, steadyNow() + kLoginTime);
  Channel channel(stream);
  std::unique_ptr<Connection> connection;
  try {
    const std::optional<Login> login = logIn(channel, service_, tls_.get());
    if (!login) return;
    stream.isKnown = true;
    connection = service_.connect(login->user, stream.peerAddress());
    channel.loggedIn({config_.sessionIdleTimeout, [&] { return !connection->reasonToEnd().empty(); }});
    Conversation(channel, *connection, *login).serve();
    return;
  } catch (const NetworkError&) {
    if (!connection) throw;
    const std::string reason = connection->reasonToEnd();
    if (stream.hasHungUp() || channel.isCutShort()) return;
    hangUp(
        channel,
        reason.empty()
            ? SqlError("57P05",
                       "the client was silent for too long: session_idle_timeout is {}, and a message may stall for {}",
                       formatDuration(config_.sessionIdleTimeout), formatDuration(Channel::kLongestStall))
            : SqlError("57P01", "terminating connection: {}", reason));
  } catch (const std::exception& error) {
    hangUp(channel, SqlError::from(error));
  }
  connection.reset();
  stream.linger();
}

}  // namespace bobbin::postgres
