#include "common/http/connection.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/sendfile.h>

#include "common/error.h"
#include "common/units.h"

namespace bobbin::http {
namespace {

constexpr size_t kLargestCall = 4 * kMiB;

std::string errnoText(int error) { return std::generic_category().message(error); }

std::string tlsErrorText() {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return errnoText(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return reason ? reason : "the connection was closed";
}

std::shared_ptr<TlsContext> newContext(const SSL_METHOD* method) {
  auto context = std::make_shared<TlsContext>(SSL_CTX_new(method));
  SSL_CTX_set_min_proto_version(context->get(), TLS1_2_VERSION);
  // HTTP's own framing shows a cut.
  SSL_CTX_set_options(context->get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  return context;
}

void requireLoaded(int result, const std::string& path) {
  if (result != 1) throw UsageError(fmt::format("cannot use the TLS file {}: {}", path, tlsErrorText()));
}

}  // namespace

std::shared_ptr<TlsContext> TlsContext::forServer(const TlsFiles& files) {
  if (!files.serves()) return nullptr;
  auto context = newContext(TLS_server_method());
  requireLoaded(SSL_CTX_use_certificate_chain_file(context->get(), files.certificate.c_str()), files.certificate);
  requireLoaded(SSL_CTX_use_PrivateKey_file(context->get(), files.key.c_str(), SSL_FILETYPE_PEM), files.key);
  requireLoaded(SSL_CTX_check_private_key(context->get()), files.key);
  return context;
}

std::shared_ptr<TlsContext> TlsContext::forClient(const std::string& ca) {
  auto context = newContext(TLS_client_method());
  SSL_CTX_set_verify(context->get(), SSL_VERIFY_PEER, nullptr);
  requireLoaded(ca.empty() ? SSL_CTX_set_default_verify_paths(context->get())
                           : SSL_CTX_load_verify_locations(context->get(), ca.c_str(), nullptr),
                ca);
  return context;
}

TlsContext::~TlsContext() { SSL_CTX_free(context_); }

std::unique_ptr<Connection> Connection::connect(const Endpoint& peer, const TlsContext* tls, const Patience& patience) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(peer.host.c_str(), std::to_string(peer.port).c_str(), &hints, &found)) {
    throw NetworkError(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);

  int error = 0;
  for (const addrinfo* address = found; address; address = address->ai_next) {
    Fd socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!socket || (::connect(socket.get(), address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)) {
      error = errno;
      continue;
    }
    auto connection = std::make_unique<Connection>(std::move(socket), tls, patience);
    connection->await(POLLOUT);
    socklen_t size = sizeof error;
    getsockopt(connection->descriptor(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) continue;
    if (tls) {
      SSL_set_connect_state(connection->tls_);
      SSL_set1_host(connection->tls_, peer.host.c_str());
    }
    return connection;
  }
  throw NetworkError(errnoText(error));
}

Connection::Connection(Fd socket, const TlsContext* tls, Patience patience)
    : socket_(std::move(socket)), patience_(std::move(patience)) {
  const int on = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
  if (!tls) return;
  tls_ = SSL_new(tls->get());
  if (!tls_) throw NetworkError("TLS: " + tlsErrorText());
  SSL_set_fd(tls_, socket_.get());
  SSL_set_accept_state(tls_);
}

Connection::~Connection() { SSL_free(tls_); }

void Connection::await(short events) {
  constexpr std::chrono::milliseconds kSlice(100);
  pollfd waiting{socket_.get(), events, 0};
  // Counting slices, not elapsed time, keeps a pause of this process from being blamed on the peer.
  for (Duration waited{}; waited < patience_.idle && steadyNow() < deadline_; waited += kSlice) {
    if (patience_.cancelled && patience_.cancelled()) throw NetworkError("cancelled");
    if (poll(&waiting, 1, kSlice.count()) > 0) return;
  }
  throw NetworkError("timed out");
}

size_t Connection::transfer(short events, const std::function<ssize_t()>& call) {
  while (true) {
    const ssize_t count = call();
    if (count > 0) return count;
    if (tls_) {
      const int error = SSL_get_error(tls_, static_cast<int>(count));
      if (error == SSL_ERROR_ZERO_RETURN) return 0;
      if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) throw NetworkError("TLS: " + tlsErrorText());
      await(error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);
    } else {
      if (count == 0) return 0;
      if (errno != EAGAIN && errno != EINTR) throw NetworkError(errnoText(errno));
      await(events);
    }
  }
}

size_t Connection::readSome(std::span<char> buffer) {
  const size_t size = std::min(buffer.size(), kLargestCall);
  return transfer(POLLIN, [&]() -> ssize_t {
    return tls_ ? SSL_read(tls_, buffer.data(), static_cast<int>(size)) : recv(socket_.get(), buffer.data(), size, 0);
  });
}

void Connection::write(std::string_view data, bool more) {
  while (!data.empty()) {
    const size_t size = std::min(data.size(), kLargestCall);
    const size_t sent = transfer(POLLOUT, [&]() -> ssize_t {
      return tls_ ? SSL_write(tls_, data.data(), static_cast<int>(size))
                  : send(socket_.get(), data.data(), size, MSG_NOSIGNAL | (more ? MSG_MORE : 0));
    });
    if (sent == 0) throw NetworkError("the connection was closed");
    data.remove_prefix(sent);
  }
}

void Connection::sendFile(const Fd& file, uint64_t offset, uint64_t size) {
  std::string plain(tls_ ? std::min(size, 256 * kKiB) : 0, '\0');
  while (size > 0) {
    size_t sent = 0;
    if (tls_) {
      sent = readAt(file, std::span(plain).first(std::min(size, plain.size())), offset);
      write({plain.data(), sent});
    } else {
      auto from = static_cast<off_t>(offset);
      sent = transfer(POLLOUT, [&] { return sendfile(socket_.get(), file.get(), &from, size); });
    }
    if (sent == 0) throw NetworkError("the file shrank while it was sent");
    offset += sent;
    size -= sent;
  }
}

}  // namespace bobbin::http
