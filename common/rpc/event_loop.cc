#include "common/rpc/event_loop.h"

#include <kj/async-unix.h>
#include <sys/eventfd.h>

#include "common/log.h"

namespace bobbin::rpc {
namespace {

struct Watch {
  Watch(kj::UnixEventPort& port, int descriptor, std::function<void()> drain)
      : observer(port, descriptor, kj::UnixEventPort::FdObserver::OBSERVE_READ), drain(std::move(drain)) {}

  kj::Promise<void> next() {
    // The observer is edge-triggered, so it is armed before the descriptor is drained.
    kj::Promise<void> readable = observer.whenBecomesReadable();
    drain();
    return readable.then([this] { return next(); });
  }

  kj::UnixEventPort::FdObserver observer;
  std::function<void()> drain;
};

/// One failing step must not end the timer or queue that ran it.
void runGuarded(const std::function<void()>& work) {
  KJ_IF_MAYBE (exception, kj::runCatchingExceptions(work)) {
    log::warn("an event failed", {{"error", exception->getDescription().cStr()}});
  }
}

}  // namespace

EventLoop::EventLoop()
    : io_(kj::setupAsyncIo()),
      stopped_(kj::newPromiseAndFulfiller<void>()),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      tasks_(*this) {
  if (!wake_) throwErrno("cannot make an eventfd");
  detach(watch(wake_.get(), [this] { runPosted(); }));
}

EventLoop::~EventLoop() noexcept = default;

void EventLoop::run() {
  stopped_.promise.wait(io_.waitScope);
  tasks_.clear();
  std::vector<std::function<void()>> dropped;
  const std::lock_guard lock(mutex_);
  closed_ = true;
  dropped.swap(posted_);
}

void EventLoop::stop() { stopped_.fulfiller->fulfill(); }

void EventLoop::post(std::function<void()> work) {
  {
    const std::lock_guard lock(mutex_);
    if (closed_) return;
    posted_.push_back(std::move(work));
    if (posted_.size() > 1) return;
  }
  eventfd_write(wake_.get(), 1);
}

void EventLoop::runPosted() {
  eventfd_t ignored = 0;
  eventfd_read(wake_.get(), &ignored);
  std::vector<std::function<void()>> batch;
  {
    const std::lock_guard lock(mutex_);
    batch.swap(posted_);
  }
  for (const auto& work : batch) runGuarded(work);
}

void EventLoop::detach(kj::Promise<void> promise) { tasks_.add(kj::mv(promise)); }

kj::Promise<void> EventLoop::sleep(Duration duration) {
  return io_.provider->getTimer().afterDelay(duration.count() * kj::MICROSECONDS);
}

void EventLoop::every(Duration period, std::function<void()> work) { detach(repeat(period, std::move(work))); }

kj::Promise<void> EventLoop::repeat(Duration period, std::function<void()> work) {
  return sleep(period).then([this, period, work = std::move(work)]() mutable {
    runGuarded(work);
    return repeat(period, std::move(work));
  });
}

kj::Promise<void> EventLoop::watch(int descriptor, std::function<void()> drain) {
  auto state = kj::heap<Watch>(io_.unixEventPort, descriptor, [drain = std::move(drain)] { runGuarded(drain); });
  return kj::evalLater([&watch = *state] { return watch.next(); }).attach(kj::mv(state)).eagerlyEvaluate(nullptr);
}

void EventLoop::taskFailed(kj::Exception&& exception) {
  log::warn("a background step failed", {{"error", exception.getDescription().cStr()}});
}

}  // namespace bobbin::rpc
