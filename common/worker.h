#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace bobbin {

/// Runs blocking work off an event loop. With one thread, work runs in the order posted. Thread-safe.
/// The destructor finishes what was posted.
class Worker {
 public:
  explicit Worker(size_t maxThreads = 1) : maxThreads_(maxThreads) {}
  ~Worker();

  /// An exception from `work` is logged and dropped.
  void post(std::function<void()> work);

 private:
  void run();

  const size_t maxThreads_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> queue_;
  size_t idleThreads_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace bobbin
