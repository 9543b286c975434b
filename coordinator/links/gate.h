#pragma once

#include "coordinator/links/agent_links.h"
#include "coordinator/links/task_listener.h"

namespace bobbin {

/// Serves the coordinator's RPC port, where agents and runners trade their tokens for capabilities.
void serveGate(Listener listener, LinkContext& context, AgentLinks& agents, TaskListener& runners);

}  // namespace bobbin
