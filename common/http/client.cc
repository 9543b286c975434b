#include "common/http/client.h"

#include <fmt/format.h>
#include <poll.h>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>

#include "common/error.h"
#include "common/http/beast_stream.h"

namespace bobbin::http {

namespace beast = boost::beast;

struct Client::State {
  std::unique_ptr<Connection> connection;
  beast::flat_buffer buffer;
  std::optional<beast::http::response_parser<beast::http::buffer_body>> parser;
  /// Set where the length is known. Such a body bypasses Beast, to go from the socket to the caller uncopied.
  std::optional<uint64_t> remaining;
  bool atResponseEnd = false;

  bool isReusable() const {
    pollfd closed{connection->descriptor(), POLLIN, 0};
    return atResponseEnd && parser && parser->keep_alive() && poll(&closed, 1, 0) == 0;
  }

  size_t readSized(std::span<char> into, uint64_t& left) {
    into = into.first(std::min<uint64_t>(into.size(), left));
    size_t count = boost::asio::buffer_copy(boost::asio::buffer(into.data(), into.size()), buffer.data());
    buffer.consume(count);
    if (count == 0) count = connection->readSome(into);
    if (count == 0) throw NetworkError("the connection was closed in mid-response");
    left -= count;
    atResponseEnd = left == 0;
    return count;
  }

  size_t readChunked(std::span<char> into) {
    constexpr size_t kReadSize = 65536;
    buffer.reserve(kReadSize);
    auto& body = parser.value().get().body();
    body.data = into.data();
    body.size = into.size();
    BeastStream stream{*connection};
    beast::error_code error;
    beast::http::read(stream, buffer, parser.value(), error);
    if (error && error != beast::http::error::need_buffer)
      throw NetworkError("the response was cut: " + error.message());
    atResponseEnd = parser.value().is_done();
    return into.size() - body.size;
  }
};

Client::Client(Endpoint server, std::shared_ptr<TlsContext> tls, Patience patience)
    : server_(std::move(server)), tls_(std::move(tls)), patience_(std::move(patience)) {}

Client::~Client() = default;

void Client::setPatience(Patience patience) {
  patience_ = std::move(patience);
  if (state_) state_->connection->setPatience(patience_);
}

void Client::send(const Request& request) {
  if (!state_ || !state_->isReusable()) {
    state_.reset();
    state_ = std::make_unique<State>(Connection::connect(server_, tls_.get(), patience_));
  }
  state_->atResponseEnd = false;
  Headers headers = request.headers;
  headers["host"] = server_.toString();
  if (request.method != "GET") headers["content-length"] = std::to_string(request.body.size());
  state_->connection->write(
      fmt::format("{} {} HTTP/1.1\r\n{}{}", request.method, request.target, formatHeaders(headers), request.body));
}

Response Client::receiveHead() {
  auto& parser = state_->parser.emplace();
  parser.body_limit(boost::none);
  BeastStream stream{*state_->connection};
  beast::error_code error;
  beast::http::read_header(stream, state_->buffer, parser, error);
  if (error == beast::http::error::end_of_stream) throw NetworkError("the connection was closed");
  if (error) throw NetworkError("the answer is not HTTP: " + error.message());
  state_->remaining.reset();
  if (const auto length = parser.content_length()) state_->remaining = *length;
  state_->atResponseEnd = parser.is_done();
  return {parser.get().result_int(), toHeaders(parser.get())};
}

size_t Client::readBody(std::span<char> buffer) {
  State& state = *state_;
  if (state.atResponseEnd || buffer.empty()) return 0;
  return state.remaining ? state.readSized(buffer, *state.remaining) : state.readChunked(buffer);
}

std::string Client::readWholeBody() {
  std::string body;
  std::array<char, 16384> buffer;
  while (const size_t count = readBody(buffer)) body.append(buffer.data(), count);
  return body;
}

}  // namespace bobbin::http
