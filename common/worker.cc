#include "common/worker.h"

#include "common/log.h"

namespace bobbin {

Worker::~Worker() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Worker::post(std::function<void()> work) {
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(work));
    if (queue_.size() > idleThreads_ && threads_.size() < maxThreads_) threads_.emplace_back([this] { run(); });
  }
  wake_.notify_one();
}

void Worker::run() {
  while (true) {
    std::unique_lock lock(mutex_);
    ++idleThreads_;
    wake_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    --idleThreads_;
    if (queue_.empty()) return;
    const std::function<void()> work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    try {
      work();
    } catch (const std::exception& error) {
      log::warn("background work failed", {{"error", error.what()}});
    }
  }
}

}  // namespace bobbin
