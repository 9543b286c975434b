#include "common/http/client.h"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "common/error.h"
#include "common/http/connection.h"
#include "common/invariant.h"

namespace bobbin::http {

struct Client::State {
  asio::io_context io;
  Connection connection{tcp::socket(io)};
  beast::flat_buffer buffer;
  std::optional<beast::http::response_parser<beast::http::buffer_body>> parser;
  /// Set where the length is known. Such a body bypasses Beast, to go from the socket to the caller uncopied.
  std::optional<uint64_t> remaining;
  bool atResponseEnd = false;

  bool isReusable() {
    pollfd closed{connection.socket.native_handle(), POLLIN, 0};
    return atResponseEnd && parser && parser->keep_alive() && poll(&closed, 1, 0) == 0;
  }

  size_t readSized(asio::mutable_buffer into, uint64_t& left) {
    into = asio::buffer(into, left);
    size_t count = asio::buffer_copy(into, buffer.data());
    buffer.consume(count);
    ErrorCode error;
    if (count == 0) count = connection.read_some(into, error);
    if (error == asio::error::eof) throw NetworkError("the connection was closed in mid-response");
    throwIfFailed(error);
    left -= count;
    atResponseEnd = left == 0;
    return count;
  }

  size_t readChunked(asio::mutable_buffer into) {
    constexpr size_t kReadSize = 65536;
    buffer.reserve(kReadSize);
    auto& body = parser.value().get().body();
    body = {into.data(), into.size()};
    ErrorCode error;
    beast::http::read(connection, buffer, parser.value(), error);
    if (error != beast::http::error::need_buffer) throwIfFailed(error, "the response was cut: ");
    atResponseEnd = parser.value().is_done();
    return into.size() - body.size;
  }
};

Client::Client(Endpoint server, std::shared_ptr<TlsContext> tls, Patience patience)
    : server_(std::move(server)), tls_(std::move(tls)), patience_(std::move(patience)) {}

Client::~Client() = default;

void Client::setPatience(Patience patience) {
  patience_ = std::move(patience);
  if (state_) state_->connection.socket.patience = patience_;
}

void Client::send(const Request& request) {
  if (!state_ || !state_->isReusable()) {
    try {
      state_ = std::make_unique<State>();
    } catch (const boost::system::system_error& error) {
      throwIfFailed(error.code());  // Out of descriptors.
    }
    state_->connection.socket.patience = patience_;
    state_->connection.connect(state_->io, server_, tls_.get());
  }
  state_->atResponseEnd = false;
  beast::http::request<beast::http::string_body> message;
  message.method_string(request.method);
  message.target(request.target);
  setHeaders(message, request.headers);
  message.set(beast::http::field::host, server_.toString());
  message.body() = request.body;
  message.prepare_payload();
  ErrorCode error;
  beast::http::write(state_->connection, message, error);
  throwIfFailed(error);
}

Response Client::receiveHead() {
  invariant(state_ != nullptr, "a request was sent");
  auto& parser = state_->parser.emplace();
  parser.body_limit(boost::none);
  ErrorCode error;
  beast::http::read_header(state_->connection, state_->buffer, parser, error);
  throwIfFailed(error, "the answer is not HTTP: ");
  state_->remaining.reset();
  if (const auto length = parser.content_length()) state_->remaining = *length;
  state_->atResponseEnd = parser.is_done();
  return {parser.get().result_int(), toHeaders(parser.get())};
}

size_t Client::readBody(std::span<char> buffer) {
  State& state = *state_;
  if (state.atResponseEnd || buffer.empty()) return 0;
  const asio::mutable_buffer into(buffer.data(), buffer.size());
  return state.remaining ? state.readSized(into, *state.remaining) : state.readChunked(into);
}

std::string Client::readWholeBody() {
  std::string body;
  std::array<char, 16384> buffer;
  while (const size_t count = readBody(buffer)) body.append(buffer.data(), count);
  return body;
}

}  // namespace bobbin::http
