#pragma once

#include <atomic>

#include "exchange/exchange.h"

namespace bobbin {

/// The base of managers that deliver only finished sinks.
class FinishedSinkManager : public ExchangeManager {
 public:
  bool supportsConcurrentReadAndWrite() const final { return false; }
  void shutdown() override { isShutDown_ = true; }

 protected:
  void requireRunning() const {
    if (isShutDown_) throw std::logic_error("the exchange manager is shut down");
  }

 private:
  std::atomic<bool> isShutDown_ = false;
};

}  // namespace bobbin
