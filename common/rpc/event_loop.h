#pragma once

#include <kj/async-io.h>

#include <functional>
#include <future>
#include <mutex>
#include <vector>

#include "common/clock.h"
#include "common/error.h"
#include "common/file.h"

namespace bobbin::rpc {

/// KJ's event loop, for the thread that makes it. Only `post` and `call` may come from other threads.
class EventLoop : private kj::TaskSet::ErrorHandler {
 public:
  EventLoop();
  ~EventLoop() noexcept;

  /// Returns after `stop`.
  void run();
  void stop();

  /// Runs `work` on the loop, later and in order. Dropped once the loop has stopped.
  void post(std::function<void()> work);

  /// Runs `work` on the loop and waits for its result. Throws a NetworkError once the loop has stopped.
  template <typename Work>
  auto call(Work work) {
    auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(work));
    auto result = task->get_future();
    post([task = std::move(task)] { (*task)(); });
    try {
      return result.get();
    } catch (const std::future_error&) {
      throw NetworkError("shutting down");
    }
  }

  /// Keeps `promise` going until it ends or the loop stops. A failure is logged.
  void detach(kj::Promise<void> promise);
  kj::Promise<void> sleep(Duration duration);
  void every(Duration period, std::function<void()> work);
  /// Calls `drain`, which must read all there is, whenever `descriptor` is readable, until the promise is dropped.
  kj::Promise<void> watch(int descriptor, std::function<void()> drain);

  kj::AsyncIoContext& io() { return io_; }

 private:
  void taskFailed(kj::Exception&& exception) override;
  void runPosted();
  kj::Promise<void> repeat(Duration period, std::function<void()> work);

  kj::AsyncIoContext io_;
  kj::PromiseFulfillerPair<void> stopped_;
  Fd wake_;
  std::mutex mutex_;
  std::vector<std::function<void()>> posted_;
  bool closed_ = false;
  kj::TaskSet tasks_;
};

}  // namespace bobbin::rpc
