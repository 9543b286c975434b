// The client and the server over loopback: against each other, and each against a bare socket that misbehaves.

#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <csignal>
#include <future>
#include <thread>

#include "common/error.h"
#include "common/http/client.h"
#include "common/http/server.h"
#include "common/units.h"

namespace bobbin::http {
namespace {

using std::chrono::milliseconds;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr int kPatienceMillis = 20'000;
constexpr std::string_view kGet = "GET / HTTP/1.1\r\n\r\n";

template <typename Error = NetworkError>
std::string failureOf(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no failure";
}

bool becomesReadable(const Fd& socket, int millis = kPatienceMillis) {
  pollfd waiting{socket.get(), POLLIN, 0};
  return poll(&waiting, 1, millis) == 1;
}

std::string receiveSome(const Fd& socket) {
  std::string data(64 * kKiB, '\0');
  EXPECT_TRUE(becomesReadable(socket));
  data.resize(std::max<ssize_t>(recv(socket.get(), data.data(), data.size(), MSG_DONTWAIT), 0));
  return data;
}

std::string receiveUntilClosed(const Fd& socket) {
  std::string data;
  for (std::string piece; !(piece = receiveSome(socket)).empty();) data += piece;
  return data;
}

Fd connectBare(uint16_t port) {
  Fd socket(::socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  EXPECT_EQ(connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  return socket;
}

Fd acceptBare(const Listener& listener) {
  EXPECT_TRUE(becomesReadable(listener.socket));
  return Fd(accept(listener.socket.get(), nullptr, nullptr));
}

Response call(Client& client, const Request& request = {.target = "/"}) {
  client.send(request);
  Response response = client.receiveHead();
  response.body = client.readWholeBody();
  return response;
}

std::string numberedLines(size_t bytes) {
  std::string text;
  while (text.size() < bytes) text += fmt::format("{}\n", text.size());
  return text;
}

class Loopback : public testing::Test {
 protected:
  Loopback() {
    std::signal(SIGPIPE, SIG_IGN);
    fs::create_directories(directory_);
  }
  ~Loopback() override { removeTree(directory_); }

  void serve() { server_.emplace(std::move(listener_), options_); }

  std::string exchangeBare(std::string_view request) const {
    const Fd socket = connectBare(endpoint_.port);
    writeAll(socket.get(), request);
    return receiveUntilClosed(socket);
  }

  /// Serves a header and then all but the first 10 bytes of a file, and returns the body that this makes.
  std::string serveFile() {
    const std::string content = numberedLines(8 * kMiB);
    replaceFile(directory_ / "data", content);
    options_.handle = [this, size = content.size() - 10](const Request&, Responder& responder) {
      responder.begin({}, 4 + size);
      responder.write("head");
      responder.sendFile(openFile(directory_ / "data", O_RDONLY), 10, size);
    };
    serve();
    return "head" + content.substr(10);
  }

  const fs::path directory_ = fs::path(testing::TempDir()) / fmt::format("http_test.{}", getpid());
  Listener listener_ = Listener::open({"127.0.0.1", 0});
  const Endpoint endpoint_ = listener_.endpoint;
  ServerOptions options_{.limits = {.bodyBytes = kKiB},
                         .authorize = [](const Request& request) { return request.path() != "/secret"; },
                         .handle =
                             [](const Request& request, Responder& responder) {
                               responder.send(Response::text(request.method + " " + request.target + request.body));
                             }};
  std::promise<std::string> handlerSaw_;
  std::optional<Server> server_;
  Client client_{endpoint_, nullptr, {}};
};

using ServerTest = Loopback;

TEST_F(ServerTest, AnswersRequestsWithAndWithoutABody) {
  serve();
  EXPECT_EQ(call(client_, {"POST", "/a?b=c", {}, " body"}).body, "POST /a?b=c body");
  const Response response = call(client_);
  EXPECT_EQ(response.body, "GET /");
  EXPECT_EQ(response.headers.at("x-content-type-options"), "nosniff");
}

TEST_F(ServerTest, AnswersPipelinedRequestsInOrder) {
  serve();
  const std::string answers = exchangeBare("GET /1 HTTP/1.1\r\n\r\nGET /2 HTTP/1.1\r\nConnection: close\r\n\r\n");
  EXPECT_THAT(answers, StartsWith("HTTP/1.1 200 OK\r\n"));
  EXPECT_THAT(answers, HasSubstr("GET /1HTTP/1.1 200 OK\r\n"));
  EXPECT_THAT(answers, EndsWith("GET /2"));
}

TEST_F(ServerTest, AsksForTheBodyOfAClientThatWaits) {
  serve();
  const Fd socket = connectBare(endpoint_.port);
  writeAll(socket.get(), "PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\nConnection: close\r\n\r\n");
  EXPECT_EQ(receiveSome(socket), "HTTP/1.1 100 Continue\r\n\r\n");
  writeAll(socket.get(), "x");
  EXPECT_THAT(receiveUntilClosed(socket), EndsWith("PUT /x"));
}

TEST_F(ServerTest, RefusesBeforeReadingTheBody) {
  serve();
  EXPECT_THAT(exchangeBare("PUT /secret HTTP/1.1\r\nContent-Length: 5\r\n\r\n"), StartsWith("HTTP/1.1 401"));
  EXPECT_THAT(exchangeBare("PUT / HTTP/1.1\r\nContent-Length: 1025\r\n\r\n"), StartsWith("HTTP/1.1 413"));
}

TEST_F(ServerTest, RefusesWhatIsTooLargeOrNotHttp) {
  serve();
  EXPECT_EQ(call(client_, {"POST", "/", {}, std::string(kKiB, 'x')}).status, 200);
  EXPECT_EQ(call(client_, {"POST", "/", {}, std::string(8 * kMiB, 'x')}).status, 413);
  EXPECT_EQ(call(client_, {"GET", "/", {{"x", std::string(40 * kKiB, 'x')}}}).status, 431);
  EXPECT_THAT(exchangeBare("\x01\x02\r\n\r\n"), StartsWith("HTTP/1.1 400"));
}

TEST_F(ServerTest, AHeaderValueCannotAddAHeader) {
  options_.handle = [](const Request&, Responder& responder) { responder.send({200, {{"a", "b\r\nforged: 1"}}}); };
  serve();
  const Response response = call(client_);
  EXPECT_TRUE(response.headers.contains("a"));
  EXPECT_FALSE(response.headers.contains("forged"));
}

TEST_F(ServerTest, AtTheLimitEvictsASilentConnectionButNoKnownOne) {
  options_.limits.connections = 1;
  serve();
  const Fd silent = connectBare(endpoint_.port);
  EXPECT_EQ(call(client_).status, 200);
  EXPECT_EQ(receiveUntilClosed(silent), "");
  EXPECT_THAT(receiveUntilClosed(connectBare(endpoint_.port)), StartsWith("HTTP/1.1 503"));
  EXPECT_EQ(call(client_).status, 200);
}

TEST_F(ServerTest, DropsARequestThatTricklesPastTheDeadline) {
  options_.limits.requestTimeout = milliseconds(300);
  serve();
  const Fd socket = connectBare(endpoint_.port);
  writeAll(socket.get(), "GET /");
  int bytesSent = 0;
  for (; bytesSent < 1000 && !becomesReadable(socket, 10); ++bytesSent) send(socket.get(), "x", 1, 0);
  EXPECT_LT(bytesSent, 1000);
  EXPECT_EQ(receiveUntilClosed(socket), "");
}

TEST_F(ServerTest, GivesUpOnAClientThatDoesNotRead) {
  options_.limits.sendTimeout = milliseconds(100);
  options_.handle = [this](const Request&, Responder& responder) {
    responder.begin({}, std::nullopt);
    handlerSaw_.set_value(failureOf([&] {
      while (true) responder.write(std::string(kMiB, 'x'));
    }));
  };
  serve();
  client_.send({.target = "/"});
  EXPECT_EQ(handlerSaw_.get_future().get(), "timed out");
}

TEST_F(ServerTest, ChunksABodyOfUnknownLength) {
  const std::string large = numberedLines(kMiB);
  options_.handle = [large](const Request&, Responder& responder) {
    responder.begin({}, std::nullopt);
    for (const std::string& piece : {std::string("first"), std::string(), large}) responder.write(piece);
  };
  serve();
  for (int round = 0; round < 2; ++round) {
    const Response response = call(client_);
    EXPECT_EQ(response.headers.at("transfer-encoding"), "chunked");
    EXPECT_TRUE(response.body == "first" + large);
  }
}

TEST_F(ServerTest, SendsPartOfAFile) {
  const std::string expected = serveFile();
  EXPECT_TRUE(call(client_).body == expected);
}

TEST_F(ServerTest, AFileThatShrankCutsTheBody) {
  serveFile();
  fs::resize_file(directory_ / "data", kKiB);
  EXPECT_EQ(failureOf([&] { call(client_); }), "the connection was closed in mid-response");
}

TEST_F(ServerTest, AFailingHandlerGives500OrCutsWhatItBegan) {
  options_.handle = [](const Request& request, Responder& responder) {
    if (request.path() == "/late") responder.begin({}, std::nullopt);
    throw std::runtime_error("it broke");
  };
  serve();
  const Response early = call(client_);
  EXPECT_EQ(early.status, 500);
  EXPECT_THAT(early.body, HasSubstr("it broke"));
  EXPECT_THAT(failureOf([&] { call(client_, {.target = "/late"}); }), StartsWith("the response was cut"));
}

TEST_F(ServerTest, AHandlerThatSendsTooLittleCutsTheBody) {
  options_.handle = [](const Request&, Responder& responder) { responder.begin({}, 1); };
  serve();
  EXPECT_EQ(failureOf([&] { call(client_); }), "the connection was closed in mid-response");
}

TEST_F(ServerTest, LogsNothingWhenConnectionsEndBetweenRequests) {
  options_.limits.requestTimeout = milliseconds(300);
  serve();
  testing::internal::CaptureStderr();
  connectBare(endpoint_.port);
  EXPECT_EQ(call(client_).status, 200);
  EXPECT_THAT(exchangeBare(kGet), EndsWith("GET /"));
  server_.reset();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

using ClientTest = Loopback;

TEST_F(ClientTest, KeepsItsConnectionUntilTheServerClosesIt) {
  client_.send({.target = "/"});
  Fd first = acceptBare(listener_);
  const auto answer = [&] {
    EXPECT_THAT(receiveSome(first), StartsWith("GET / HTTP/1.1\r\nHost: " + endpoint_.toString()));
    writeAll(first.get(), "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
    client_.receiveHead();
    EXPECT_EQ(client_.readWholeBody(), "ok");
  };
  answer();
  client_.send({.target = "/"});
  answer();
  first = Fd();
  serve();
  EXPECT_EQ(call(client_).body, "GET /");
}

TEST_F(ClientTest, SaysWhyThereIsNoAnswer) {
  const auto failureAfter = [&](std::string_view answer) {
    client_.send({.target = "/"});
    const Fd peer = acceptBare(listener_);
    receiveSome(peer);
    writeAll(peer.get(), answer);
    shutdown(peer.get(), SHUT_WR);
    return failureOf([&] {
      client_.receiveHead();
      client_.readWholeBody();
    });
  };
  EXPECT_EQ(failureAfter(""), "the connection was closed");
  EXPECT_THAT(failureAfter("SSH-2.0-server\r\n\r\n"), StartsWith("the answer is not HTTP"));
  EXPECT_EQ(failureAfter("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort"),
            "the connection was closed in mid-response");
  EXPECT_THAT(failureAfter("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n"),
              StartsWith("the response was cut"));
  shutdown(listener_.socket.get(), SHUT_RDWR);
  EXPECT_EQ(failureOf([&] { call(client_); }), "Connection refused");
}

TEST_F(ClientTest, GivesUpOnASilentServer) {
  client_.setPatience({milliseconds(100)});
  EXPECT_EQ(failureOf([&] { call(client_); }), "timed out");
}

TEST_F(ClientTest, AWaitCanBeCancelled) {
  client_.send({.target = "/"});
  client_.setPatience({std::chrono::hours(1), [asked = 0]() mutable { return ++asked == 2; }});
  EXPECT_EQ(failureOf([&] { client_.receiveHead(); }), "cancelled");
}

TEST_F(ClientTest, ConnectingHasADeadlineAndCanBeCancelled) {
  // The kernel ignores those who find the backlog full.
  listen(listener_.socket.get(), 0);
  const Fd waiting = connectBare(endpoint_.port);
  ASSERT_TRUE(becomesReadable(listener_.socket));
  client_.setPatience({milliseconds(100)});
  EXPECT_EQ(failureOf([&] { client_.send({.target = "/"}); }), "timed out");
  client_.setPatience({std::chrono::hours(1), [asked = 0]() mutable { return ++asked == 2; }});
  EXPECT_EQ(failureOf([&] { client_.send({.target = "/"}); }), "cancelled");
}

TEST_F(ClientTest, ItsOwnPauseIsNotBlamedOnTheServer) {
  constexpr milliseconds kIdle(300);
  client_.send({.target = "/"});
  const Fd peer = acceptBare(listener_);
  int asked = 0;
  const auto pauseThenAnswer = [&] {
    if (++asked == 1) std::this_thread::sleep_for(kIdle);
    if (asked == 2) writeAll(peer.get(), "HTTP/1.1 204 No Content\r\n\r\n");
    return false;
  };
  client_.setPatience({kIdle, pauseThenAnswer});
  EXPECT_EQ(client_.receiveHead().status, 204);
}

class TlsTest : public Loopback {
 protected:
  /// A certificate that is its own authority. `names` is as in OpenSSL's `subjectAltName`.
  TlsFiles certify(const std::string& file, const char* names) const {
    const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
    const std::unique_ptr<X509, decltype(&X509_free)> owner(X509_new(), X509_free);
    X509* certificate = owner.get();
    X509_set_version(certificate, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "O", MBSTRING_ASC,
                               reinterpret_cast<const unsigned char*>(file.c_str()), -1, -1, 0);
    X509_set_issuer_name(certificate, X509_get_subject_name(certificate));
    X509_set_pubkey(certificate, key.get());
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names);
    X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    X509_sign(certificate, key.get(), EVP_sha256());

    const std::string path = directory_ / file;
    const std::unique_ptr<BIO, decltype(&BIO_free)> pem(BIO_new_file(path.c_str(), "w"), BIO_free);
    PEM_write_bio_X509(pem.get(), certificate);
    PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    return {path, path, path};
  }

  Client clientOf(const std::string& host, const TlsFiles& trusted, Patience patience = {}) const {
    return {{host, endpoint_.port}, TlsContext::forClient(trusted.ca), std::move(patience)};
  }

  std::string failureCalling(const std::string& host, const TlsFiles& trusted) const {
    Client client = clientOf(host, trusted);
    return failureOf([&] { call(client); });
  }

  /// What a server made of OpenSSL alone is told.
  std::string sniFor(const std::string& host) const {
    const TlsFiles files = certify("both", "DNS:localhost,IP:127.0.0.1");
    auto sent = std::async(std::launch::async, [&] { clientOf(host, files).send({.target = "/"}); });
    const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
    SSL_CTX_use_certificate_chain_file(context.get(), files.certificate.c_str());
    SSL_CTX_use_PrivateKey_file(context.get(), files.key.c_str(), SSL_FILETYPE_PEM);
    // The client will not stay to be given any.
    SSL_CTX_set_num_tickets(context.get(), 0);
    const Fd peer = acceptBare(listener_);
    const std::unique_ptr<SSL, decltype(&SSL_free)> tls(SSL_new(context.get()), SSL_free);
    SSL_set_fd(tls.get(), peer.get());
    EXPECT_EQ(SSL_accept(tls.get()), 1);
    sent.get();
    const char* name = SSL_get_servername(tls.get(), TLSEXT_NAMETYPE_host_name);
    return name ? name : "none";
  }
};

TEST_F(TlsTest, SniCarriesANameButNoAddress) {
  EXPECT_EQ(sniFor("localhost"), "localhost");
  EXPECT_EQ(sniFor("127.0.0.1"), "none");
}

TEST_F(TlsTest, CarriesAFile) {
  const TlsFiles files = certify("ours", "IP:127.0.0.1");
  options_.tls = TlsContext::forServer(files);
  const std::string expected = serveFile();
  Client client = clientOf("127.0.0.1", files);
  for (int round = 0; round < 2; ++round) EXPECT_TRUE(call(client).body == expected);
}

TEST_F(TlsTest, RefusesAHostThatTheCertificateDoesNotName) {
  const TlsFiles files = certify("ours", "DNS:another.invalid,IP:127.0.0.2");
  options_.tls = TlsContext::forServer(files);
  serve();
  EXPECT_THAT(failureCalling("localhost", files), StartsWith("TLS: certificate verify failed"));
  EXPECT_THAT(failureCalling("127.0.0.1", files), StartsWith("TLS: certificate verify failed"));
}

TEST_F(TlsTest, RefusesAnotherAuthority) {
  const TlsFiles files = certify("ours", "DNS:localhost");
  options_.tls = TlsContext::forServer(files);
  serve();
  EXPECT_EQ(failureCalling("localhost", files), "no failure");
  EXPECT_THAT(failureCalling("localhost", certify("foreign", "DNS:localhost")),
              StartsWith("TLS: certificate verify failed"));
}

TEST_F(TlsTest, AHandshakeHasADeadlineOnBothSides) {
  const TlsFiles files = certify("ours", "IP:127.0.0.1");
  Client client = clientOf("127.0.0.1", files, {milliseconds(100)});
  EXPECT_EQ(failureOf([&] { call(client); }), "timed out");
  options_.tls = TlsContext::forServer(files);
  options_.limits.requestTimeout = milliseconds(100);
  serve();
  EXPECT_EQ(receiveUntilClosed(connectBare(endpoint_.port)), "");
}

TEST_F(TlsTest, ManyStrangersCostOneLogLine) {
  options_.tls = TlsContext::forServer(certify("ours", "IP:127.0.0.1"));
  serve();
  testing::internal::CaptureStderr();
  for (int stranger = 0; stranger < 20; ++stranger) EXPECT_THAT(exchangeBare(kGet), Not(HasSubstr("HTTP")));
  server_.reset();
  const std::string logged = testing::internal::GetCapturedStderr();
  EXPECT_THAT(logged, HasSubstr("a connection broke"));
  EXPECT_EQ(std::ranges::count(logged, '\n'), 1);
}

TEST_F(TlsTest, ABadFileIsNamed) {
  const std::string missing = directory_ / "missing";
  EXPECT_EQ(failureOf<UsageError>([&] { TlsContext::forClient(missing); }),
            "cannot use the TLS file " + missing + ": No such file or directory");
  const TlsFiles mixed{certify("ours", "DNS:localhost").certificate, certify("foreign", "DNS:localhost").key};
  EXPECT_THAT(failureOf<UsageError>([&] { TlsContext::forServer(mixed); }), HasSubstr(mixed.key));
}

}  // namespace
}  // namespace bobbin::http
