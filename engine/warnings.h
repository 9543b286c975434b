#pragma once

#include <functional>

#include "protocol/warning.h"

// A planner or a runner serves one job at a time, so its warnings need no address. Thread-safe.
namespace bobbin {

/// Adds to the running job's warnings. A repeat is dropped, and so is all that follows the first few of a code.
void warnUser(std::string code, std::string message);

/// Sends later warnings to `listener`, one call at a time, and forgets the earlier ones.
void listenForWarnings(std::function<void(const Warning&)> listener);

}  // namespace bobbin
