#pragma once

#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "common/clock.h"
#include "common/process/process.h"

namespace bobbin {

/// A process that ends with this object at the latest.
class Child {
 public:
  explicit Child(pid_t pid) : pid_(pid) {}
  explicit Child(const SpawnOptions& options) : Child(spawnProcess(options)) {}
  Child(const Child&) = delete;
  ~Child() {
    signal(SIGKILL);
    if (pid_ != 0) waitpid(pid_, nullptr, 0);
  }

  bool hasEnded() {
    if (pid_ != 0 && waitpid(pid_, &status_, WNOHANG) == pid_) pid_ = 0;
    return pid_ == 0;
  }

  bool succeeded() { return hasEnded() && status_ == 0; }

  void signal(int number) const {
    if (pid_ != 0) kill(pid_, number);
  }

  void awaitEnd(TimePoint deadline) {
    while (!hasEnded() && steadyNow() < deadline) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

 private:
  pid_t pid_;
  int status_ = 0;
};

}  // namespace bobbin
