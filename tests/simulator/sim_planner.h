#pragma once

#include "tests/simulator/world.h"

namespace bobbin::sim {

/// Plays a script through the protocol in `capnp/planner.capnp`.
class SimPlanner {
 public:
  SimPlanner(World& world, const PlannerStart& start);

  /// What it says in answer to the message, or to its start if there is none.
  std::vector<FromPlanner> react(const std::optional<ToPlanner>& message);

 private:
  void beginStatement();
  void advance();
  void finishStatement();

  World& world_;
  const JobId job_;
  const Script& script_;
  std::vector<std::string> effects_;
  size_t blocksSent_ = 0;
  std::map<BlockId, BlockOutput> outputs_;
  /// A sample shapes the plans after it, as range bounds do.
  std::string advice_;
  std::vector<FromPlanner> said_;
};

}  // namespace bobbin::sim
