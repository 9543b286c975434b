#pragma once

#include <atomic>
#include <deque>

#include "common/error.h"
#include "exchange/exchange.h"

namespace bobbin {

/// What every `ExchangeSource` shares: the sinks left to read, in order, and the rules for finishing and closing.
class QueuedSource : public ExchangeSource {
 public:
  void addSourceHandles(const std::vector<SourceHandle>& handles) final {
    if (complete_) throw std::logic_error("a source handle came after the last");
    for (const SourceHandle& handle : handles) {
      if (!handle.sinks->empty()) handles_.push_back(handle);
    }
  }

  void noMoreSourceHandles() final {
    complete_ = true;
    begin();
  }

  std::optional<Page> read() final {
    requireOpen();
    std::optional<Page> page = readPage();
    finished_ = complete_ && !page;
    return page;
  }

  bool isFinished() const final { return finished_; }
  void close() final { closed_ = true; }

 protected:
  struct PendingSink {
    AttemptId id;
    IndexRange partitions;
    std::string address;
  };

  /// Starts what takes long to arrive, ahead of the first read. Failures are left for that to meet.
  virtual void begin() = 0;
  /// The next page, taking sinks from the queue as needed; nothing when there are no more.
  virtual std::optional<Page> readPage() = 0;

  std::optional<PendingSink> peekSink() const {
    if (handles_.empty()) return std::nullopt;
    const SourceHandle& handle = handles_.front();
    const SinkLocation& sink = (*handle.sinks)[nextSink_];
    return PendingSink{
        {handle.exchange.job, handle.exchange.block, sink.task, sink.attempt}, handle.partitions, sink.address};
  }

  void popSink() {
    if (++nextSink_ < handles_.front().sinks->size()) return;
    handles_.pop_front();
    nextSink_ = 0;
  }

  bool isClosed() const { return closed_; }
  void requireOpen() const {
    if (closed_) throw Error(ErrorKind::Killed, "the read was cancelled");
  }

 private:
  std::deque<SourceHandle> handles_;
  size_t nextSink_ = 0;
  bool complete_ = false;
  bool finished_ = false;
  std::atomic<bool> closed_ = false;
};

}  // namespace bobbin
