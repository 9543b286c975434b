#include "cli/api_client.h"

#include <fmt/format.h>

#include <thread>

#include "cli/terminal.h"
#include "common/error.h"
#include "common/secret.h"
#include "common/units.h"

namespace bobbin {
namespace {

/// Longer than any wait that the server is asked for.
constexpr Duration kSilenceLimit = std::chrono::seconds(30);

std::string givenOr(const std::string& given, const char* variable) {
  const char* value = std::getenv(variable);
  return !given.empty() || !value ? given : value;
}

[[noreturn]] void throwRefusal(unsigned status, const std::string& body, const std::string& url) {
  const Json refusal = Json::parse(body, nullptr, false);
  const Json::json_pointer where("/error/message");
  if (status == 401)
    throw CommandFailed(Exit::Unreachable, fmt::format("the coordinator at {} refused the secret", url));
  if (!refusal.contains(where))
    throw CommandFailed(Exit::Unreachable, fmt::format("{} is not a Bobbin coordinator (HTTP {})", url, status));
  const bool isOurs = status == 400 || status == 404 || status == 413;
  throw CommandFailed(isOurs                           ? Exit::WrongUsage
                      : status == 409 || status == 410 ? Exit::JobFailed
                                                       : Exit::Unreachable,
                      refusal[where]);
}

}  // namespace

bool ClientOptions::namesCluster() const { return !givenOr(coordinator, "BOBBIN_COORDINATOR").empty(); }

ApiClient::ApiClient(const ClientOptions& options)
    : url_(givenOr(options.coordinator, "BOBBIN_COORDINATOR")),
      reconnectTimeout_(parseDuration(options.reconnectTimeout)) {
  if (url_.empty())
    throw UsageError("no cluster is named: pass --coordinator URL or set BOBBIN_COORDINATOR (`bobbin run` needs none)");
  const std::string secretFile = givenOr(options.secretFile, "BOBBIN_SECRET_FILE");
  if (secretFile.empty())
    throw UsageError("a token or the cluster's secret is needed: pass --secret-file FILE or set BOBBIN_SECRET_FILE");
  secret_ = Secret::load(secretFile).text();

  const bool usesTls = url_.starts_with("https://");
  std::string_view address = url_;
  if (usesTls || url_.starts_with("http://")) address.remove_prefix(address.find("//") + 2);
  if (address.ends_with('/')) address.remove_suffix(1);
  client_ = std::make_unique<http::Client>(
      Endpoint::parse(address),
      usesTls ? http::TlsContext::forClient(givenOr(options.caFile, "BOBBIN_CA_FILE")) : nullptr,
      http::Patience{kSilenceLimit, [this] { return interruptions() != interruptionsSeen_; }});
}

std::string ApiClient::pathOf(std::string_view collection, const std::string& id) {
  return fmt::format("/api/v1/{}/{}", collection, http::percentEncode(id));
}

void ApiClient::persist(const std::function<void()>& request) {
  interruptionsSeen_ = interruptions();
  std::optional<TimePoint> deadline;
  while (true) {
    try {
      return request();
    } catch (const NetworkError& error) {
      const bool isFirst = !deadline;
      if (isFirst) deadline = steadyNow() + reconnectTimeout_;
      if (!ridesOut_ || interruptions() != interruptionsSeen_ || steadyNow() > *deadline) {
        throw NetworkError(fmt::format("cannot reach the coordinator at {}: {}", url_, error.what()));
      }
      if (isFirst) tell("lost the coordinator; waiting for it to return");
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }
}

void ApiClient::send(const std::string& method, const std::string& target, const std::string& body) {
  client_->send({method, target, {{"authorization", "Bearer " + secret_}}, body});
  const unsigned status = client_->receiveHead().status;
  if (status < 300) return;
  const std::string refusal = client_->readWholeBody();
  // A coordinator that is stopping has no answer either.
  if (status == 503 && ridesOut_) throw NetworkError("it is busy");
  throwRefusal(status, refusal, url_);
}

Json ApiClient::call(const std::string& method, const std::string& target, const std::string& body) {
  Json answer;
  persist([&] {
    send(method, target, body);
    answer = Json::parse(client_->readWholeBody(), nullptr, false);
  });
  if (answer.is_discarded()) throw CommandFailed(Exit::Unreachable, url_ + " is not a Bobbin coordinator");
  return answer;
}

void ApiClient::download(const std::string& target, const std::function<void(std::string_view)>& consume) {
  uint64_t delivered = 0;
  std::string buffer(256 * kKiB, '\0');
  persist([&] {
    send("GET", target, "");
    for (uint64_t offset = 0; const size_t size = client_->readBody(buffer); offset += size) {
      if (interruptions() != interruptionsSeen_) throw CommandFailed(Exit::JobFailed, "interrupted");
      if (offset + size <= delivered) continue;
      consume(std::string_view(buffer.data(), size).substr(delivered - offset));
      delivered = offset + size;
    }
  });
}

}  // namespace bobbin
