#include "exchange/local/local_exchange_manager.h"

#include "exchange/local/fetch_launcher.h"
#include "exchange/shuffle_file.h"
#include "exchange/sink_ledger.h"

namespace bobbin {

std::unique_ptr<Exchange> LocalExchangeManager::createExchange(const ExchangeContext& context,
                                                               uint32_t outputPartitionCount,
                                                               bool preserveOrderWithinPartition) {
  requireRunning();
  return std::make_unique<SinkLedger>(context, outputPartitionCount, preserveOrderWithinPartition,
                                      [this, context] { options_.release(context); });
}

std::unique_ptr<ExchangeSink> LocalExchangeManager::createSink(const SinkInstanceHandle& instance) {
  requireRunning();
  const fs::path directory = options_.root / exchangeDirectory({instance.id.job, instance.id.block});
  try {
    fs::create_directories(directory);
  } catch (const std::system_error& error) {
    throwDiskError(error, directory);
  }
  return std::make_unique<FileSink>(disk_, options_.root, instance);
}

std::unique_ptr<ExchangeSource> LocalExchangeManager::createSource() {
  requireRunning();
  return std::make_unique<FetchLauncher>(pool_);
}

void LocalExchangeManager::shutdown() {
  FinishedSinkManager::shutdown();
  pool_.clear();
}

}  // namespace bobbin
