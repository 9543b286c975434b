#pragma once

#include "conf/config.h"

namespace bobbin {

/// The file in `state_dir` where a running coordinator notes its HTTP and RPC addresses, a line each.
constexpr const char* kAddressFile = "address";

/// Runs a coordinator until SIGTERM or SIGINT. Running jobs stay in the journal for its next start.
void runCoordinator(const CoordinatorConfig& config);

}  // namespace bobbin
