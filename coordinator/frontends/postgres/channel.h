#pragma once

#include "common/http/stream_server.h"
#include "common/units.h"
#include "coordinator/frontends/postgres/messages.h"

namespace bobbin::postgres {

struct Message {
  char type = 0;
  std::string body;
};

/// A client's stream as messages, buffered both ways. It holds no more memory than the client has sent. Calls throw a
/// NetworkError, or a fatal SqlError for a length that cannot be. For one thread.
class Channel {
 public:
  static constexpr size_t kLargestBeforeLogin = 10 * kKiB;
  static constexpr size_t kLargestMessage = 64 * kMiB;
  /// For the rest of a message that has begun.
  static constexpr Duration kLongestStall = std::chrono::seconds(30);

  explicit Channel(http::Stream& stream) : stream_(stream) {}

  /// Until this is called, the stream's own deadline holds and messages must be small.
  void loggedIn(http::Patience whileIdle);

  /// The first messages have no type.
  std::string receiveUntyped();
  Message receive();
  /// Waits for the next message, and leaves it to be received.
  const Message& peek();
  bool hasUnread() const { return !unread_.empty(); }

  void send(char type, std::string_view body = "");
  void sendWhole(std::string_view bytes);
  void flush();
  /// Whether a write has failed, perhaps in the middle of a message.
  bool isCutShort() const { return isCutShort_; }

  http::Stream& stream() const { return stream_; }

 private:
  std::string take(size_t count);
  void write();

  http::Stream& stream_;
  std::optional<http::Patience> whileIdle_;
  std::string input_ = std::string(16 * kKiB, '\0');
  std::string_view unread_;
  std::optional<Message> peeked_;
  std::string output_;
  bool isCutShort_ = false;
};

}  // namespace bobbin::postgres
