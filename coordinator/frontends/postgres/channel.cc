#include "coordinator/frontends/postgres/channel.h"

namespace bobbin::postgres {
namespace {

constexpr size_t kFlushBytes = 128 * kKiB;

}  // namespace

void Channel::loggedIn(http::Patience whileIdle) {
  whileIdle_ = std::move(whileIdle);
  stream_.setPatience(*whileIdle_);
}

std::string Channel::take(size_t count) {
  std::string bytes;
  while (bytes.size() < count) {
    if (unread_.empty()) unread_ = {input_.data(), stream_.readSome(input_)};
    const std::string_view piece = unread_.substr(0, count - bytes.size());
    bytes += piece;
    unread_.remove_prefix(piece.size());
  }
  return bytes;
}

std::string Channel::receiveUntyped() {
  const size_t size = ByteReader(take(sizeof(uint32_t))).readBigEndian<uint32_t>();
  const size_t limit = whileIdle_ ? kLargestMessage : kLargestBeforeLogin;
  if (size < sizeof(uint32_t) || size > limit) {
    throw SqlError(state::kProtocolViolation, "a message claims a length of {} bytes; it must be from 4 bytes to {}",
                   size, formatBytes(limit))
        .fatal();
  }
  return take(size - sizeof(uint32_t));
}

Message Channel::receive() {
  if (peeked_) return std::move(*std::exchange(peeked_, std::nullopt));
  Message message{take(1)[0]};
  if (std::string_view("BCDEFHPQSXcdfp").find(message.type) == std::string_view::npos)
    throw SqlError(state::kProtocolViolation, "there is no message of the type {:#04x}",
                   static_cast<uint8_t>(message.type))
        .fatal();
  if (whileIdle_) stream_.setPatience({std::min(kLongestStall, whileIdle_->idle), whileIdle_->cancelled});
  message.body = receiveUntyped();
  if (whileIdle_) stream_.setPatience(*whileIdle_);
  return message;
}

const Message& Channel::peek() {
  peeked_ = receive();
  return *peeked_;
}

void Channel::send(char type, std::string_view body) {
  output_ += type;
  appendBigEndian<uint32_t>(output_, body.size() + sizeof(uint32_t));
  sendWhole(body);
}

void Channel::sendWhole(std::string_view bytes) {
  output_ += bytes;
  if (output_.size() >= kFlushBytes) write();
}

void Channel::write() {
  isCutShort_ = true;
  stream_.write(output_);
  isCutShort_ = false;
  output_.clear();
}

void Channel::flush() {
  if (!output_.empty()) write();
  // An idle connection keeps no buffer.
  output_.shrink_to_fit();
}

}  // namespace bobbin::postgres
