#include "engine/warnings.h"

#include <mutex>

namespace bobbin {
namespace {

struct WarningChannel {
  std::mutex mutex;
  std::function<void(const Warning&)> listener;
  WarningList sent;
};

WarningChannel& warningChannel() {
  static WarningChannel channel;
  return channel;
}

}  // namespace

void warnUser(std::string code, std::string message) {
  WarningChannel& channel = warningChannel();
  const Warning warning{std::move(code), std::move(message)};
  const std::lock_guard lock(channel.mutex);
  if (channel.sent.add(warning) && channel.listener) channel.listener(warning);
}

void listenForWarnings(std::function<void(const Warning&)> listener) {
  WarningChannel& channel = warningChannel();
  const std::lock_guard lock(channel.mutex);
  channel.listener = std::move(listener);
  channel.sent = {};
}

}  // namespace bobbin
