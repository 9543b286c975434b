#pragma once

#include <poll.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/beast/http/error.hpp>
#include <optional>

#include "common/http/client.h"
#include "common/text.h"

// What the client and the servers share. Nothing outside this folder sees Asio or Beast.
namespace bobbin::http {

namespace asio = boost::asio;
namespace beast = boost::beast;
using boost::asio::ip::tcp;
using ErrorCode = boost::system::error_code;

struct TlsContext::Asio : asio::ssl::context {
  using context::context;
};

/// Asio's socket with an end to every wait, which its own blocking calls lack. For one thread.
struct PatientSocket : tcp::socket {
  explicit PatientSocket(tcp::socket socket) : tcp::socket(std::move(socket)) {}

  Patience patience;
  /// Bounds the sum of the waits, which `patience` alone does not do for a peer that trickles.
  TimePoint deadline = TimePoint::max();
  /// While set, small writes are held back to share a packet with the next.
  bool moreFollows = false;

  /// Asks `becomesReady` to wait for one short slice of time after another, and returns why it gave up, if it did.
  ErrorCode await(const std::function<bool(std::chrono::milliseconds)>& becomesReady) const;
  /// Repeats a non-blocking `call`, which sets `error`, until it no longer would block.
  size_t persist(short events, ErrorCode& error, const std::function<size_t()>& call);

  size_t read_some(const auto& buffers, ErrorCode& error) {
    return persist(POLLIN, error, [&] { return receive(buffers, 0, error); });
  }
  size_t write_some(const auto& buffers, ErrorCode& error) {
    return persist(POLLOUT, error, [&] { return send(buffers, moreFollows ? MSG_MORE : 0, error); });
  }
};

/// Throws a NetworkError. One of Beast's own errors is described after `ifMalformed`.
void throwIfFailed(const ErrorCode& error, std::string_view ifMalformed = "");

/// A TCP or TLS stream for Beast's blocking reads and writes. Calls that take no ErrorCode throw a NetworkError.
/// For one thread.
class Connection {
 public:
  explicit Connection(tcp::socket socket) : socket(std::move(socket)) {}
  Connection(const Connection&) = delete;

  /// The client's side. Runs `io`, which must be the socket's and have no other work.
  void connect(asio::io_context& io, const Endpoint& server, const TlsContext* tls);
  /// The server's side calls these itself, for an accepted socket.
  void configureSocket();
  ErrorCode acceptTls(const TlsContext& tls);

  void sendFile(const Fd& file, uint64_t offset, uint64_t size);

  size_t read_some(const auto& buffers, ErrorCode& error) {
    const size_t count = tls_ ? tls_->read_some(buffers, error) : socket.read_some(buffers, error);
    // HTTP's own framing shows a cut, so TLS need not say goodbye.
    if (error == asio::ssl::error::stream_truncated) error = asio::error::eof;
    return count;
  }
  size_t write_some(const auto& buffers, ErrorCode& error) {
    return tls_ ? tls_->write_some(buffers, error) : socket.write_some(buffers, error);
  }
  /// Beast asks that these be declared, but calls only the two above.
  size_t read_some(const auto& buffers);
  size_t write_some(const auto& buffers);

  void write(const auto& buffers) {
    ErrorCode error;
    asio::write(*this, buffers, error);
    throwIfFailed(error);
  }

  PatientSocket socket;

 private:
  std::optional<asio::ssl::stream<PatientSocket&>> tls_;
};

Headers toHeaders(const auto& fields) {
  Headers headers;
  for (const auto& field : fields) headers[toLower(field.name_string())] = field.value();
  return headers;
}

void setHeaders(auto& fields, const Headers& headers) {
  for (const auto& [name, value] : headers) fields.set(name, escapeControls(value));
}

}  // namespace bobbin::http
