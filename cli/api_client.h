#pragma once

#include "common/http/client.h"
#include "common/json.h"

namespace bobbin {

/// How to reach a cluster. Empty fields are taken from the environment.
struct ClientOptions {
  std::string coordinator;
  std::string secretFile;
  std::string caFile;
  std::string reconnectTimeout = "60s";

  bool namesCluster() const;
};

/// The REST API. A refusal throws CommandFailed, and an unreachable coordinator a NetworkError.
class ApiClient {
 public:
  explicit ApiClient(const ClientOptions& options);

  Json get(const std::string& target) { return call("GET", target, ""); }
  Json post(const std::string& target, const std::string& body = "") { return call("POST", target, body); }
  /// Passes on the body as it arrives, and resumes it where it broke off.
  void download(const std::string& target, const std::function<void(std::string_view)>& consume);

  /// From now on requests wait for a coordinator that is restarting, so each must be safe to repeat.
  void rideOutRestarts() { ridesOut_ = true; }

  static std::string pathOf(std::string_view collection, const std::string& id);

 private:
  Json call(const std::string& method, const std::string& target, const std::string& body);
  void send(const std::string& method, const std::string& target, const std::string& body);
  void persist(const std::function<void()>& request);

  std::string url_;
  std::string secret_;
  Duration reconnectTimeout_;
  std::unique_ptr<http::Client> client_;
  bool ridesOut_ = false;
  /// A signal that comes later than this abandons the request.
  int interruptionsSeen_ = 0;
};

}  // namespace bobbin
