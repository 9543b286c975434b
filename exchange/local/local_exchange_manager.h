#pragma once

#include "exchange/finished_sink_manager.h"
#include "exchange/local/fetch.h"
#include "storage/local_storage.h"

namespace bobbin {

/// Keeps output on the disk of the node that wrote it, where a PullService serves it.
class LocalExchangeManager : public FinishedSinkManager {
 public:
  struct Options {
    /// On a runner: where sinks write.
    fs::path root;
    /// On the coordinator: tells the nodes to delete an exchange's files.
    std::function<void(const ExchangeContext&)> release;
    FetchOptions fetch;
  };

  explicit LocalExchangeManager(Options options) : options_(std::move(options)), pool_(options_.fetch) {}

  std::unique_ptr<Exchange> createExchange(const ExchangeContext& context, uint32_t outputPartitionCount,
                                           bool preserveOrderWithinPartition) override;
  std::unique_ptr<ExchangeSink> createSink(const SinkInstanceHandle& instance) override;
  std::unique_ptr<ExchangeSource> createSource() override;
  bool outlivesNodes() const override { return false; }
  void shutdown() override;

 private:
  const Options options_;
  ConnectionPool pool_;
  LocalStorage disk_;
};

}  // namespace bobbin
