#include "common/endpoint.h"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "common/error.h"
#include "common/log.h"
#include "common/units.h"

namespace bobbin {

Endpoint Endpoint::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto port = colon == std::string_view::npos ? std::nullopt : toInteger<uint16_t>(text.substr(colon + 1));
  if (!port || host.empty() || host.find_first_of(" /\r\n") != std::string_view::npos) {
    throw UsageError(fmt::format("'{}' is not an address such as 127.0.0.1:7070", text));
  }
  return {std::string(host), *port};
}

std::string Endpoint::toString() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

Listener Listener::open(const Endpoint& endpoint) {
  const auto refuse = [&](std::string_view reason) {
    return UsageError(fmt::format("cannot listen on {}: {}", endpoint.toString(), reason));
  };
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found)) {
    throw refuse(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> address(found, freeaddrinfo);

  Fd socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  sockaddr_in6 bound{};  // The port is at the same offset in both families.
  socklen_t length = sizeof bound;
  if (!socket || setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      bind(socket.get(), address->ai_addr, address->ai_addrlen) != 0 || listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &length) != 0) {
    throw refuse(std::generic_category().message(errno));
  }
  return {std::move(socket), {endpoint.host, ntohs(bound.sin6_port)}};
}

std::string localAddressTowards(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), "9", &hints, &found)) {
    throw NetworkError(fmt::format("cannot resolve {}: {}", host, gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> address(found, freeaddrinfo);
  const Fd socket(::socket(address->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage storage{};
  auto* local = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  std::array<char, NI_MAXHOST> text{};
  if (connect(socket.get(), address->ai_addr, address->ai_addrlen) != 0 ||
      getsockname(socket.get(), local, &length) != 0 ||
      getnameinfo(local, length, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    throw NetworkError("there is no route to " + host);
  }
  return text.data();
}

void warnIfExposed(const Endpoint& listener, const TlsFiles& tls) {
  const std::string& host = listener.host;
  if (tls.serves() || host.starts_with("127.") || host == "::1" || host == "localhost") return;
  log::warn("listening without TLS: anyone who can watch this network can read the secret, SQL and data",
            {{"address", listener.toString()}});
}

std::string hostName() {
  std::array<char, 256> name{};
  if (gethostname(name.data(), name.size() - 1) != 0) throwErrno("cannot get the host name");
  return name.data();
}

}  // namespace bobbin
