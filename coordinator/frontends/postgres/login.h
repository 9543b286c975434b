#pragma once

#include "coordinator/frontends/postgres/channel.h"
#include "coordinator/service/service.h"

namespace bobbin::postgres {

struct Login {
  User user;
  std::string database;
  /// The settings that the client asked for, those in `options` too.
  StringMap settings;
};

/// Takes a new client through TLS, which it must use if there is any, and SCRAM. Nothing if it came only to cancel a
/// statement. Throws a SqlError.
std::optional<Login> logIn(Channel& channel, Service& service, const http::TlsContext* tls);

}  // namespace bobbin::postgres
