#pragma once

#include "tests/simulator/world.h"

namespace bobbin::sim {

struct Outcome {
  /// Empty if every invariant held.
  std::string violation;
  /// How many jobs ended in each state, or with each error code.
  std::map<std::string, uint64_t> endings;
  /// Equal for two runs only if they went the same way.
  uint64_t trace = 0;
};

/// Runs several random jobs under random faults, heals the cluster, and checks that every job ended in time whatever
/// its neighbours did, that what it gave and wrote is built from exactly one output of each task, and that nothing is
/// left.
Outcome simulate(uint64_t seed, Mutation mutation = Mutation::None);

struct ScaleOutcome {
  Duration inCore{};
  /// The core's time from a restart, with the first block finished, until its first new task.
  Duration toResume{};
};

/// Runs one large shuffle with the journal on, and no fault but one restart.
ScaleOutcome simulateAtScale(uint32_t nodes, uint32_t tasks, uint32_t partitions);

}  // namespace bobbin::sim
