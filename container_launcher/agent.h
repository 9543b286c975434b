#pragma once

#include "conf/config.h"

namespace bobbin {

/// Runs a node's agent. SIGTERM drains the node first; SIGINT, or a second signal, stops it at once.
/// Throws AccessRefused if the coordinator will not have it.
void runAgent(const AgentConfig& config);

}  // namespace bobbin
