#pragma once

#include <functional>

#include "exchange/exchange.h"

namespace bobbin {

/// The `Exchange` of every implementation: it remembers which instance of each sink is chosen, and does no I/O.
class SinkLedger : public Exchange {
 public:
  /// `release` is called once, by `close`, to delete the data.
  SinkLedger(ExchangeContext context, uint32_t partitionCount, bool preserveOrder, std::function<void()> release);

  SinkHandle addSink(TaskIndex task) override;
  void noMoreSinks() override { complete_ = true; }
  SinkInstanceHandle instantiateSink(SinkHandle sink, AttemptNumber attempt) override;
  SinkVerdict sinkFinished(const SinkLocation& location, const SinkOutput& output) override;
  void sinkLost(SinkHandle sink) override;
  bool allRequiredSinksFinished() const override { return complete_ && chosenCount_ == sinks_.size(); }
  std::vector<SourceHandle> getSourceHandles(IndexRange partitions, IndexRange sinks) override;
  void close() override;

 private:
  struct Sink {
    std::optional<SinkLocation> chosen;
    /// Of the last instance chosen; it outlasts the instance's loss.
    std::optional<uint64_t> fingerprint;
  };

  const ExchangeContext context_;
  const uint32_t partitionCount_;
  const bool preserveOrder_;
  std::function<void()> release_;
  std::vector<Sink> sinks_;
  size_t chosenCount_ = 0;
  bool complete_ = false;
  bool closed_ = false;
  std::shared_ptr<const std::vector<SinkLocation>> allLocations_;
};

}  // namespace bobbin
