#pragma once

#include "common/rpc/transport.h"
#include "common/secret.h"
#include "coordinator/core/coordinator.h"

namespace bobbin {

/// What the adapters between the core and other processes share. They all live on the loop's thread.
struct LinkContext {
  const CoordinatorConfig& config;
  const Secret& secret;
  ClusterSettings cluster;
  rpc::EventLoop& loop;
  rpc::Transport& transport;
  /// Set once the core, which needs the adapters as its ports, has been made.
  Coordinator* core = nullptr;

  /// For a port, which must not call the core, and for other threads.
  void deliverLater(Event event) {
    loop.post([this, event = std::move(event)]() mutable { core->handle(std::move(event)); });
  }
};

}  // namespace bobbin
