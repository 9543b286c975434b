#include "common/rpc/nursery.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "common/log.h"

namespace bobbin::rpc {

Nursery::Nursery(EventLoop& loop, std::string subcommand, std::function<void(const ChildEvent&)> onEvent)
    : loop_(loop), subcommand_(std::move(subcommand)), onEvent_(std::move(onEvent)) {
  // A dead template's children come to us, where an init that reaps nothing would leave them as zombies.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  start();
}

Nursery::~Nursery() noexcept = default;

void Nursery::start() {
  server_ = std::make_unique<ForkServer>(subcommand_);
  watch_ = loop_.watch(server_->descriptor(), [this] { drain(); });
}

uint64_t Nursery::spawn(std::string_view request, const Fd& log, const Fd& channel) {
  if (!server_) start();
  server_->spawn(++lastTag_, request, log, channel);
  children_[lastTag_] = 0;
  return lastTag_;
}

void Nursery::kill(uint64_t tag) {
  if (server_) server_->kill(tag);
}

void Nursery::drain() {
  while (const std::optional<ChildEvent> event = server_->poll()) {
    children_[event->tag] = event->pid;
    if (event->kind == ChildEvent::Kind::Exited) children_.erase(event->tag);
    onEvent_(*event);
  }
  if (server_->isDead()) loop_.post([this] { buryTemplate(); });
}

void Nursery::buryTemplate() {
  if (!server_ || !server_->isDead()) return;
  log::warn("a process template died", {{"template", subcommand_}});
  watch_ = nullptr;
  server_.reset();
  for (const auto& [tag, pid] : std::exchange(children_, {})) {
    if (pid != 0) waitpid(pid, nullptr, 0);
    onEvent_({ChildEvent::Kind::Exited, tag, pid, SIGKILL});
  }
}

}  // namespace bobbin::rpc
