#include "tables/iceberg/rest_client.h"

#include <set>
#include <thread>

#include "common/file.h"
#include "common/text.h"

namespace bobbin::iceberg {
namespace {

std::string wordsOf(const RestClient::Answer& answer) {
  const Json& body = answer.body;
  const Json::json_pointer message("/error/message");
  const Json words = body.contains(message)               ? body[message]
                     : body.contains("error_description") ? body["error_description"]
                                                          : body;
  return fmt::format("the REST catalog answered {}: {:.1000}", answer.status,
                     words.is_string() ? words.get<std::string>() : words.dump());
}

}  // namespace

const Json& RestClient::Answer::require() const {
  if (!isOk()) refuse("{} Error: {}", status == 401 || status == 403 ? "Permission" : "IO", wordsOf(*this));
  return body;
}

RestClient::RestClient(const LakeSettings& settings) : settings_(settings) {
  const bool usesTls = settings.catalog.starts_with("https://");
  const std::string rest = settings.catalog.substr(settings.catalog.find("//") + 2);
  const std::string authority = rest.substr(0, rest.find('/'));
  root_ = rest.substr(authority.size(), rest.find_last_not_of('/') + 1 - authority.size()) + "/v1/";
  const bool hasPort = authority.find(':') != std::string::npos && !authority.ends_with(']');
  server_ = Endpoint::parse(hasPort ? authority : authority + (usesTls ? ":443" : ":80"));
  if (usesTls) tls_ = http::TlsContext::forClient("");
}

RestClient::Answer RestClient::exchange(http::Request request) {
  // A connection that was kept could turn out closed, and leave a commit in doubt for nothing.
  http::Client client(server_, tls_, {std::chrono::seconds(60)});
  Answer answer;
  std::string text;
  try {
    request.headers["accept"] = "application/json";
    client.send(request);
    answer.status = client.receiveHead().status;
    text = client.readWholeBody();
  } catch (const NetworkError& error) {
    throw NetworkError(fmt::format("cannot reach the REST catalog at {}: {}", server_.toString(), error.what()));
  }
  try {
    if (!text.empty()) answer.body = parseJson(text);
  } catch (const std::exception&) {
    if (answer.isOk()) throw NetworkError("the REST catalog's answer is not JSON");
    answer.body = "its answer is not JSON";
  }
  if (answer.status == 408 || answer.status == 429 || (answer.status >= 500 && answer.status != 501))
    throw NetworkError(wordsOf(answer));
  return answer;
}

void RestClient::logIn() {
  const std::string credential(trim(readFile(settings_.credentialFile)));
  const size_t colon = credential.find(':');
  token_ = colon == std::string::npos
               ? credential
               : exchange({"POST",
                           root_ + "oauth/tokens",
                           {{"content-type", "application/x-www-form-urlencoded"}},
                           fmt::format("grant_type=client_credentials&scope=catalog&client_id={}&client_secret={}",
                                       http::percentEncode(credential.substr(0, colon)),
                                       http::percentEncode(credential.substr(colon + 1)))})
                     .require()
                     .at("access_token")
                     .get<std::string>();
}

RestClient::Answer RestClient::sendLoggedIn(const http::Request& request) {
  if (settings_.credentialFile.empty()) return exchange(request);
  const bool isOld = !token_.empty();
  if (!isOld) logIn();
  http::Request authorized = request;
  authorized.headers["authorization"] = "Bearer " + token_;
  Answer answer = exchange(authorized);
  // 419 says that the token has expired.
  if (!isOld || (answer.status != 401 && answer.status != 419)) return answer;
  token_.clear();
  return sendLoggedIn(request);
}

RestClient::Answer RestClient::sendPatiently(const http::Request& request) {
  constexpr std::chrono::milliseconds kLongestPause(2000);
  for (std::chrono::milliseconds pause(100);; pause *= 2) {
    try {
      return sendLoggedIn(request);
    } catch (const NetworkError&) {
      if (request.method != "GET" || pause > kLongestPause) throw;
      std::this_thread::sleep_for(pause);
    }
  }
}

void RestClient::configure() {
  Answer answer = sendPatiently({"GET", root_ + "config?warehouse=" + http::percentEncode(settings_.warehouse)});
  // Some catalogs know a warehouse by a name, and not by its place.
  if (answer.status == 400 || answer.status == 404) answer = sendPatiently({"GET", root_ + "config"});
  std::string prefix = settings_.prefix;
  for (const char* part : {"/overrides/prefix", "/defaults/prefix"}) {
    if (const Json::json_pointer at(part); prefix.empty() && answer.require().contains(at)) prefix = answer.body[at];
  }
  prefix_ = prefix.empty() ? "" : prefix + "/";
}

RestClient::Answer RestClient::send(const std::string& method, const std::string& path, const Json& body) {
  if (!prefix_) configure();
  http::Request request{method, root_ + prefix_.value_or("") + path};
  if (!body.is_null()) {
    request.headers["content-type"] = "application/json";
    request.body = body.dump();
  }
  return sendPatiently(request);
}

std::vector<Json> RestClient::list(const std::string& path, const char* key) {
  std::vector<Json> items;
  std::set<std::string> seen;
  for (std::string page; seen.insert(page).second;) {
    const Answer answer = send("GET", path + "?pageToken=" + http::percentEncode(page));
    if (page.empty() && (answer.status == 404 || answer.status == 405 || answer.status == 406 || answer.status == 501))
      return {};
    for (const Json& item : answer.require().value(key, Json())) items.push_back(item);
    const Json next = answer.body.value("next-page-token", Json());
    if (next.is_null() || next.get<std::string>().empty()) return items;
    page = next;
  }
  refuse("IO Error: the REST catalog's pages of {} go round in a circle", path);
}

}  // namespace bobbin::iceberg
