#pragma once

#include <deque>

#include "conf/config.h"
#include "coordinator/core/events.h"
#include "coordinator/core/ports.h"
#include "coordinator/core/resource_manager.h"

namespace bobbin {

/// Totals since this start, for metrics.
struct Counters {
  /// By final state.
  std::map<std::string, uint64_t> jobs;
  std::map<std::string, uint64_t> attempts;
  uint64_t speculativeAttempts = 0;
  uint64_t outputsLost = 0;
  uint64_t containersLaunched = 0;
  uint64_t nodesLost = 0;
  uint64_t shuffledBytes = 0;
};

/// What every state machine of one coordinator shares.
struct Context {
  const CoordinatorConfig& config;
  Ports ports;
  /// Counts this coordinator's starts.
  uint32_t epoch = 0;
  /// Stands still while the coordinator itself is paused, so that its pause expires nobody's deadline.
  TimePoint now;
  ResourceManager resources;
  Counters counters;
  /// Events raised while one is being handled wait here, so that no handler is entered twice.
  std::deque<Event> raised;
  uint32_t numbersIssued = 0;
  uint64_t containersNamed = 0;

  /// Never given before, by this start or an earlier one.
  uint64_t uniqueNumber() { return uint64_t{epoch} << 32 | ++numbersIssued; }
  ContainerId newContainerId() { return "c" + std::to_string(epoch) + "-" + std::to_string(++containersNamed); }
};

}  // namespace bobbin
