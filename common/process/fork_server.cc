#include "common/process/fork_server.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <deque>
#include <map>

#include "common/bytes.h"
#include "common/error.h"
#include "common/log.h"
#include "common/process/process.h"
#include "common/units.h"

namespace bobbin {
namespace {

constexpr size_t kMaxCommandBytes = 128 * kKiB;
constexpr size_t kMaxDescriptors = 2;

/// A command is a tag and then, to spawn, a request with descriptors. With no descriptors it means kill.
struct Command {
  uint64_t tag = 0;
  std::string request;
  std::vector<Fd> descriptors;
};

struct ControlBuffer {
  alignas(cmsghdr) char bytes[CMSG_SPACE(kMaxDescriptors * sizeof(int))] = {};
};

void sendCommand(const Fd& socket, uint64_t tag, std::string_view request, const std::vector<int>& descriptors) {
  std::string bytes = std::string(asBytes(tag)).append(request);
  iovec part{bytes.data(), bytes.size()};
  ControlBuffer control;
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  if (!descriptors.empty()) {
    const size_t size = descriptors.size() * sizeof(int);
    message.msg_control = control.bytes;
    message.msg_controllen = CMSG_SPACE(size);
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    *header = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), descriptors.data(), size);
  }
  // A dead template is noticed by `poll`.
  if (sendmsg(socket.get(), &message, MSG_NOSIGNAL) < 0 && errno != EPIPE && errno != ECONNRESET) {
    throwErrno("cannot reach the process template");
  }
}

std::optional<Command> receiveCommand(int socket) {
  const auto bytes = std::make_unique_for_overwrite<char[]>(kMaxCommandBytes);
  iovec part{bytes.get(), kMaxCommandBytes};
  ControlBuffer control;
  msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.bytes, .msg_controllen = sizeof control};
  const ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
  if (size <= 0) return std::nullopt;
  ByteReader reader({bytes.get(), static_cast<size_t>(size)});
  Command command{reader.read<uint64_t>(), std::string(reader.rest())};
  explicit_bzero(bytes.get(), size);  // The request holds a token that the next child must not inherit.
  if (cmsghdr* header = CMSG_FIRSTHDR(&message)) {
    ByteReader descriptors({reinterpret_cast<char*>(CMSG_DATA(header)), header->cmsg_len - CMSG_LEN(0)});
    while (!descriptors.rest().empty()) command.descriptors.emplace_back(descriptors.read<int>());
  }
  return command;
}

class Template {
 public:
  explicit Template(const ChildMain& childMain) : childMain_(childMain), childSignals_(catchSignals({SIGCHLD})) {}

  ~Template() {
    for (const auto& [pid, tag] : tags_) ::kill(pid, SIGKILL);
    for (const auto& [pid, tag] : tags_) waitpid(pid, nullptr, 0);
  }

  void serve() {
    while (true) {
      const auto wanted = static_cast<short>(POLLIN | (unsent_.empty() ? 0 : POLLOUT));
      std::array<pollfd, 2> ready{{{kSocket, wanted, 0}, {childSignals_.get(), POLLIN, 0}}};
      if (::poll(ready.data(), ready.size(), -1) < 0) continue;
      if (ready[1].revents != 0) reap();
      if ((ready[0].revents & ~POLLOUT) != 0) {
        std::optional<Command> command = receiveCommand(kSocket);
        if (!command) return;
        command->descriptors.empty() ? kill(command->tag) : spawn(*command);
      }
      // Never blocks: the owner may be blocked sending to us.
      while (!unsent_.empty() && send(kSocket, &unsent_.front(), sizeof(ChildEvent), MSG_DONTWAIT | MSG_NOSIGNAL) > 0) {
        unsent_.pop_front();
      }
    }
  }

 private:
  static constexpr int kSocket = STDIN_FILENO;

  void spawn(Command& command) {
    const pid_t parent = getpid();
    const pid_t pid = fork();
    if (pid == 0) _exit(runChild(command, parent));
    explicit_bzero(command.request.data(), command.request.size());
    if (pid < 0) {
      unsent_.push_back({ChildEvent::Kind::Exited, command.tag, 0, W_EXITCODE(EXIT_FAILURE, 0)});
      return;
    }
    tags_[pid] = command.tag;
    unsent_.push_back({ChildEvent::Kind::Started, command.tag, pid});
  }

  int runChild(Command& command, pid_t parent) noexcept {
    try {
      if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) return EXIT_FAILURE;
      childSignals_ = Fd();
      unblockSignals();
      dup2(openFile("/dev/null", O_RDONLY).get(), kSocket);
      dup2(command.descriptors[0].get(), STDOUT_FILENO);
      dup2(command.descriptors[0].get(), STDERR_FILENO);
      Fd channel = command.descriptors.size() > 1 ? std::move(command.descriptors[1]) : Fd();
      return childMain_(std::move(command.request), std::move(channel));
    } catch (const std::exception& error) {
      log::warn("the process failed", {{"error", error.what()}});
      return EXIT_FAILURE;
    }
  }

  void kill(uint64_t tag) {
    for (const auto& [pid, childTag] : tags_) {
      if (childTag == tag) ::kill(pid, SIGKILL);
    }
  }

  void reap() {
    while (nextSignal(childSignals_)) {
    }
    int status = 0;
    rusage usage{};
    for (pid_t pid = 0; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0; tags_.erase(pid)) {
      unsent_.push_back({ChildEvent::Kind::Exited, tags_[pid], pid, status, usage.ru_maxrss * kKiB});
    }
  }

  const ChildMain& childMain_;
  Fd childSignals_;
  std::map<pid_t, uint64_t> tags_;
  std::deque<ChildEvent> unsent_;
};

}  // namespace

std::string describeExit(int status) {
  if (WIFSIGNALED(status)) {
    return fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
  }
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

ForkServer::ForkServer(std::string subcommand) {
  auto [ours, theirs] = socketPair(SOCK_SEQPACKET);
  socket_ = std::move(ours);
  // The template ends, children first, when its socket closes. A death signal would leave them as zombies.
  // It binds every symbol once, or each child would do so again.
  pid_ = spawnProcess(
      {.arguments = {selfPath(), std::move(subcommand)}, .input = theirs.get(), .environment = {"LD_BIND_NOW=1"}});
}

ForkServer::~ForkServer() {
  socket_ = Fd();
  ::kill(pid_, SIGCONT);
  waitpid(pid_, nullptr, 0);
}

void ForkServer::spawn(uint64_t tag, std::string_view request, const Fd& log, const Fd& channel) {
  if (request.size() + sizeof tag > kMaxCommandBytes) throw std::length_error("the launch request is too large");
  std::vector<int> descriptors{log.get()};
  if (channel) descriptors.push_back(channel.get());
  sendCommand(socket_, tag, request, descriptors);
}

void ForkServer::kill(uint64_t tag) { sendCommand(socket_, tag, {}, {}); }

std::optional<ChildEvent> ForkServer::poll() {
  ChildEvent event;
  const ssize_t size = recv(socket_.get(), &event, sizeof event, MSG_DONTWAIT);
  if (size == sizeof event) return event;
  if (size == 0 || errno != EAGAIN) dead_ = true;
  return std::nullopt;
}

void serveForks(const ChildMain& childMain) { Template(childMain).serve(); }

}  // namespace bobbin
