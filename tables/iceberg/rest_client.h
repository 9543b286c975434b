#pragma once

#include "common/http/client.h"
#include "protocol/lake_settings.h"
#include "tables/iceberg/schema.h"

namespace bobbin::iceberg {

/// Requests to a REST catalog, with its prefix and its login. For one thread.
class RestClient {
 public:
  struct Answer {
    unsigned status = 0;
    Json body;

    bool isOk() const { return status < 300; }
    /// Throws an `Error` with the catalog's own words, unless it is OK.
    const Json& require() const;
  };

  explicit RestClient(const LakeSettings& settings);

  /// `path` follows `/v1/PREFIX/`. Throws a NetworkError where the catalog cannot be reached, is busy, or fails within;
  /// a GET only after several tries.
  Answer send(const std::string& method, const std::string& path, const Json& body = nullptr);
  /// The items under `key` of all its pages; none if the catalog has no such list.
  std::vector<Json> list(const std::string& path, const char* key);

 private:
  Answer exchange(http::Request request);
  Answer sendLoggedIn(const http::Request& request);
  Answer sendPatiently(const http::Request& request);
  void logIn();
  void configure();

  const LakeSettings settings_;
  std::string root_;
  Endpoint server_;
  std::shared_ptr<http::TlsContext> tls_;
  std::string token_;
  std::optional<std::string> prefix_;
};

}  // namespace bobbin::iceberg
