#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/file.h"

// Opening DuckDB costs a process 34 ms of CPU, and a fork of one that has opened it costs 2 ms. So planners
// and runners are forked from a template process that is started ahead and never sees any job's data.
namespace bobbin {

/// What the template tells its owner about one child.
struct ChildEvent {
  enum class Kind : uint8_t { Started, Exited };

  Kind kind = Kind::Started;
  uint64_t tag = 0;
  pid_t pid = 0;
  /// As from `waitpid`.
  int status = 0;
  uint64_t peakMemoryBytes = 0;
};

/// Says how a process ended, such as "was killed by signal 9 (Killed)".
std::string describeExit(int status);

/// The owner's end of a template process. Children die with the template, and the template with its owner.
/// For one thread, which must outlive it.
class ForkServer {
 public:
  /// Starts this program again as `bobbin <subcommand>`, which must call `serveForks`.
  explicit ForkServer(std::string subcommand);
  /// Kills the children and waits for them.
  ~ForkServer();

  /// Forks a child that gets `request`, and `log` as standard output and error. `tag` names it from now on.
  void spawn(uint64_t tag, std::string_view request, const Fd& log, const Fd& channel = {});
  /// Does nothing if the child has ended.
  void kill(uint64_t tag);

  /// Readable when `poll` has something.
  int descriptor() const { return socket_.get(); }
  /// Never blocks.
  std::optional<ChildEvent> poll();
  /// True once `poll` has seen the template die. Its children are then dead too.
  bool isDead() const { return dead_; }

 private:
  Fd socket_;
  pid_t pid_ = 0;
  bool dead_ = false;
};

/// Runs in each child, and returns its exit status.
using ChildMain = std::function<int(std::string request, Fd channel)>;

/// The template's loop. The process must have one thread. Returns when the owner is gone.
void serveForks(const ChildMain& childMain);

}  // namespace bobbin
