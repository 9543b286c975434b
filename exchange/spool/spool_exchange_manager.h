#pragma once

#include "common/worker.h"
#include "exchange/finished_sink_manager.h"
#include "storage/storages.h"

namespace bobbin {

/// Keeps output in a directory or bucket that every node sees, so that it outlives the node that wrote it.
class SpoolExchangeManager : public FinishedSinkManager {
 public:
  SpoolExchangeManager(Storages& storages, std::string root) : storages_(storages), root_(std::move(root)) {}

  /// Only this makes the exchange's directory, so a runner that wakes after its job has ended leaves nothing.
  std::unique_ptr<Exchange> createExchange(const ExchangeContext& context, uint32_t outputPartitionCount,
                                           bool preserveOrderWithinPartition) override;
  std::unique_ptr<ExchangeSink> createSink(const SinkInstanceHandle& instance) override;
  std::unique_ptr<ExchangeSource> createSource() override;
  bool outlivesNodes() const override { return true; }

  /// Deletes all that a job spooled. Blocks.
  void removeJob(const JobId& job);

 private:
  Storage& storage() const { return storages_.of(root_); }

  Storages& storages_;
  const std::string root_;
  Worker remover_;
};

}  // namespace bobbin
