#pragma once

#include <set>

#include "common/units.h"
#include "exchange/finished_sink_manager.h"
#include "exchange/index_cache.h"
#include "storage/storages.h"

namespace bobbin {

/// Keeps output in a directory or bucket that every node sees, so that it outlives the node that wrote it.
class SpoolExchangeManager : public FinishedSinkManager {
 public:
  /// Each source may hold `readAheadBytes`, which is not 0.
  SpoolExchangeManager(Storages& storages, std::string root, uint64_t readAheadBytes = 16 * kMiB);
  /// Finishes the removals that are under way.
  ~SpoolExchangeManager() override;

  /// Makes the job's directory, unless this manager has. Sinks never do, so a runner that wakes after its job has
  /// ended leaves nothing. Blocks.
  void prepareJob(const JobId& job);
  /// Calls `prepareJob`, and so does not block once that has been called.
  std::unique_ptr<Exchange> createExchange(const ExchangeContext& context, uint32_t outputPartitionCount,
                                           bool preserveOrderWithinPartition) override;
  std::unique_ptr<ExchangeSink> createSink(const SinkInstanceHandle& instance) override;
  std::unique_ptr<ExchangeSource> createSource() override;
  bool outlivesNodes() const override { return true; }

  /// Deletes all that a job spooled. Blocks.
  void removeJob(const JobId& job);

 private:
  struct Remover;

  Storage& storage() const { return storages_.of(root_); }
  Remover& remover();

  Storages& storages_;
  const std::string root_;
  const uint64_t readAheadBytes_;
  /// Small, since it counts towards a container's memory.
  IndexCache indexes_{8 * kMiB};
  std::mutex mutex_;
  std::set<JobId> prepared_;
  /// Made on first use, since a runner has no need of its thread.
  std::unique_ptr<Remover> remover_;
};

}  // namespace bobbin
