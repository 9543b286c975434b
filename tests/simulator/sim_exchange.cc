#include "tests/simulator/sim_exchange.h"

#include "exchange/sink_ledger.h"
#include "tests/simulator/sim_node.h"

namespace bobbin::sim {
namespace {

class LedgerWithoutFingerprints : public SinkLedger {
 public:
  using SinkLedger::SinkLedger;
  SinkVerdict sinkFinished(const SinkLocation& location, const SinkOutput&) override {
    return SinkLedger::sinkFinished(location, {});
  }
};

/// Delivers every instance that was finished, and not only the chosen one.
class LedgerWithoutDeduplication : public SinkLedger {
 public:
  using SinkLedger::SinkLedger;

  std::vector<SourceHandle> getSourceHandles(IndexRange partitions, IndexRange sinks) override {
    SourceHandle handle = SinkLedger::getSourceHandles(partitions, sinks).at(0);
    auto all = std::make_shared<std::vector<SinkLocation>>(*handle.sinks);
    for (const auto& [name, node] : world->nodes) {
      for (const auto& [id, data] : node->disk) {
        if (id.job != handle.exchange.job || id.block != handle.exchange.block || !sinks.contains(id.task) ||
            !node->servesFetches())
          continue;
        if (id.number != handle.sinks->at(id.task - sinks.begin).attempt) all->push_back({id.task, id.number, name});
      }
    }
    handle.sinks = all;
    return {handle};
  }

  const World* world = nullptr;
};

}  // namespace

std::unique_ptr<Exchange> SimExchanges::createExchange(const ExchangeContext& context, uint32_t outputPartitionCount,
                                                       bool preserveOrderWithinPartition) {
  const auto make = [&]<typename Ledger>() {
    return std::make_unique<Ledger>(context, outputPartitionCount, preserveOrderWithinPartition,
                                    [this, context] { release_(context); });
  };
  if (world_.mutation == Mutation::None) return make.operator()<SinkLedger>();
  if (world_.mutation == Mutation::NoFingerprints) return make.operator()<LedgerWithoutFingerprints>();
  auto ledger = make.operator()<LedgerWithoutDeduplication>();
  ledger->world = &world_;
  return ledger;
}

}  // namespace bobbin::sim
