#pragma once

#include "coordinator/core/events.h"
#include "coordinator/core/ports.h"

namespace bobbin {

/// Turns the core's launch and clean-up events into requests to the node's agent. The agent remembers a clean-up
/// that overtakes its launch, and heartbeats repeat one that is lost, so nothing needs remembering here.
class TaskRunnerLauncher {
 public:
  explicit TaskRunnerLauncher(Agents& agents) : agents_(agents) {}

  void handle(const ContainerLauncherEvent& event) {
    switch (event.type) {
      case ContainerLauncherEvent::Type::CONTAINER_REMOTE_LAUNCH:
        return agents_.launch(event.node, event.container);
      case ContainerLauncherEvent::Type::CONTAINER_REMOTE_CLEANUP:
        return agents_.stop(event.node, event.container.id);
    }
  }

 private:
  Agents& agents_;
};

}  // namespace bobbin
