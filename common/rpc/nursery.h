#pragma once

#include <map>

#include "common/process/fork_server.h"
#include "common/rpc/event_loop.h"

namespace bobbin::rpc {

/// A ForkServer on an event loop, started again when its template dies. Every spawn ends in one Exited event.
class Nursery {
 public:
  Nursery(EventLoop& loop, std::string subcommand, std::function<void(const ChildEvent&)> onEvent);
  ~Nursery() noexcept;

  /// Returns the child's tag.
  uint64_t spawn(std::string_view request, const Fd& log, const Fd& channel = {});
  void kill(uint64_t tag);

 private:
  void start();
  void drain();
  void buryTemplate();

  EventLoop& loop_;
  const std::string subcommand_;
  const std::function<void(const ChildEvent&)> onEvent_;
  std::unique_ptr<ForkServer> server_;
  kj::Promise<void> watch_ = nullptr;
  /// By tag; the pid is 0 until it is known.
  std::map<uint64_t, pid_t> children_;
  uint64_t lastTag_ = 0;
};

}  // namespace bobbin::rpc
