#include "coordinator/frontends/postgres/login.h"

#include <sstream>

#include "common/log.h"
#include "coordinator/service/scram.h"

namespace bobbin::postgres {
namespace {

constexpr uint32_t kVersion3 = 3 << 16;
constexpr uint32_t kCancelRequest = 80'877'102;
constexpr uint32_t kTlsRequest = 80'877'103;
constexpr uint32_t kGssRequest = 80'877'104;
constexpr std::string_view kMechanism = "SCRAM-SHA-256";

enum class Step : uint8_t { Done = 0, Offer = 10, Challenge = 11, Signature = 12 };

void sendStep(Channel& channel, Step step, std::string_view data) {
  std::string body;
  appendBigEndian<int32_t>(body, static_cast<int32_t>(step));
  channel.send('R', body.append(data));
}

std::string answerTo(Channel& channel, Step step, std::string_view data) {
  sendStep(channel, step, data);
  channel.flush();
  Message answer = channel.receive();
  if (answer.type != 'p')
    throw SqlError(state::kProtocolViolation, "the client must log in first, with {}", kMechanism);
  return std::move(answer.body);
}

void authenticate(Channel& channel, const User& user) {
  constexpr size_t kNonceBytes = 18;
  ScramExchange exchange(user.verifier, randomHex(kNonceBytes));
  const std::string choice = answerTo(channel, Step::Offer, terminated(kMechanism) + '\0');
  MessageReader in(choice);
  if (in.text() != kMechanism) throw SqlError(state::kProtocolViolation, "the only way to log in is {}", kMechanism);
  const std::string challenge = exchange.challenge(in.cell().value_or(""));
  const std::optional<std::string> signature = exchange.verify(answerTo(channel, Step::Challenge, challenge));
  if (!signature) {
    static log::Throttle refusals;
    refusals.warn("login refused", {{"user", user.name.substr(0, 100)}, {"client", channel.stream().peerAddress()}});
    throw SqlError("28P01", "password authentication failed for user \"{}\"", user.name);
  }
  sendStep(channel, Step::Signature, *signature);
  sendStep(channel, Step::Done, "");
}

/// Tells a client that wants more than 3.0 what it gets, and takes the options that it does not.
void negotiateVersion(Channel& channel, uint32_t version, StringMap& parameters) {
  std::string names;
  const size_t count = std::erase_if(parameters, [&](const auto& entry) {
    if (entry.first.starts_with("_pq_.")) names += terminated(entry.first);
    return entry.first.starts_with("_pq_.");
  });
  if (version == kVersion3 && count == 0) return;
  std::string body;
  appendBigEndian<uint32_t>(body, kVersion3);
  appendBigEndian<uint32_t>(body, count);
  channel.send('v', body + names);
}

/// As in `-c name=value --name=value`. A backslash keeps a blank in its word.
void addOptions(const std::string& options, StringMap& settings) {
  std::istringstream words(options);
  for (std::string word; words >> word;) {
    for (std::string more; word.ends_with('\\') && words >> more;) word.replace(word.size() - 1, 1, " " + more);
    if (word == "-c") continue;
    const size_t name = word.starts_with("--") || word.starts_with("-c") ? 2 : 0;
    const size_t equals = word.find('=');
    if (equals == std::string::npos) throw SqlError(state::kSyntax, "options are written -c name=value, not {}", word);
    settings[word.substr(name, equals - name)] = word.substr(equals + 1);
  }
}

}  // namespace

std::optional<Login> logIn(Channel& channel, Service& service, const http::TlsContext* tls) {
  std::set<uint32_t> requests;
  std::string body = channel.receiveUntyped();
  uint32_t code = ByteReader(body).readBigEndian<uint32_t>();
  while ((code == kTlsRequest || code == kGssRequest) && requests.insert(code).second) {
    const bool startsTls = code == kTlsRequest && tls;
    // Someone in between could have put it there, to be taken for what comes encrypted.
    if (startsTls && channel.hasUnread())
      throw SqlError(state::kProtocolViolation, "plain text came after the request for TLS");
    channel.stream().write(startsTls ? "S" : "N");
    if (startsTls) channel.stream().startTls(*tls);
    body = channel.receiveUntyped();
    code = ByteReader(body).readBigEndian<uint32_t>();
  }
  MessageReader in(std::string_view(body).substr(sizeof code));
  if (code == kCancelRequest) {
    const auto processId = in.readBigEndian<int32_t>();
    service.cancel(processId, in.readBigEndian<int32_t>());
    return std::nullopt;
  }
  if (code >> 16 != kVersion3 >> 16)
    throw SqlError(state::kNotSupported, "unsupported frontend protocol {}.{}: the server supports 3.0", code >> 16,
                   code & 0xFFFF);
  if (tls && !requests.contains(kTlsRequest))
    throw SqlError("28000", "this cluster takes only TLS connections; set sslmode=verify-full");

  StringMap settings = startupParametersOf(in.rest());
  negotiateVersion(channel, code, settings);
  const auto take = [&](const std::string& name) {
    const auto found = settings.extract(name);
    return found ? found.mapped() : "";
  };
  const std::string name = take("user");
  if (name.empty()) throw SqlError("28000", "the startup message names no user");
  const User user = service.userClaimedBy(name);
  try {
    authenticate(channel, user);
  } catch (const UsageError& error) {
    throw SqlError(state::kProtocolViolation, "{}", error.what());
  }
  const std::string database = take("database");
  addOptions(take("options"), settings);
  return Login{user, database.empty() ? name : database, std::move(settings)};
}

}  // namespace bobbin::postgres
