#pragma once

#include "common/worker.h"
#include "exchange/finished_sink_manager.h"

namespace bobbin {

/// Keeps output in a directory that every node sees, so that it outlives the node that wrote it.
class SpoolExchangeManager : public FinishedSinkManager {
 public:
  explicit SpoolExchangeManager(fs::path root) : root_(std::move(root)) {}

  /// Only this makes the exchange's directory, so a runner that wakes after its job has ended leaves nothing.
  std::unique_ptr<Exchange> createExchange(const ExchangeContext& context, uint32_t outputPartitionCount,
                                           bool preserveOrderWithinPartition) override;
  std::unique_ptr<ExchangeSink> createSink(const SinkInstanceHandle& instance) override;
  std::unique_ptr<ExchangeSource> createSource() override;
  bool outlivesNodes() const override { return true; }

  /// Deletes all that a job spooled. Blocks.
  void removeJob(const JobId& job);

 private:
  const fs::path root_;
  Worker remover_;
};

}  // namespace bobbin
