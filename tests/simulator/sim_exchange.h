#pragma once

#include "exchange/finished_sink_manager.h"
#include "tests/simulator/world.h"

namespace bobbin::sim {

/// The coordinator's side of an exchange: the real ledger, with the world's mutation if it has one.
class SimExchanges : public FinishedSinkManager {
 public:
  SimExchanges(World& world, ExchangeKind kind, std::function<void(const ExchangeContext&)> release)
      : world_(world), kind_(kind), release_(std::move(release)) {}

  std::unique_ptr<Exchange> createExchange(const ExchangeContext& context, uint32_t outputPartitionCount,
                                           bool preserveOrderWithinPartition) override;
  std::unique_ptr<ExchangeSink> createSink(const SinkInstanceHandle&) override {
    throw Violation("the core wrote to an exchange");
  }
  std::unique_ptr<ExchangeSource> createSource() override { throw Violation("the core read an exchange"); }
  bool outlivesNodes() const override { return kind_ == ExchangeKind::Spool; }

 private:
  World& world_;
  const ExchangeKind kind_;
  const std::function<void(const ExchangeContext&)> release_;
};

}  // namespace bobbin::sim
