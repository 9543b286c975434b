#pragma once

#include "common/machine/machine.h"
#include "common/units.h"
#include "protocol/cluster.h"

namespace bobbin {

/// What an agent offers by default: every core, and four fifths of the memory. The rest is for the daemons and the
/// page cache.
inline Resources machineResources() { return {machineCores(), machineMemory() / 5 * 4 / kMiB * kMiB}; }

}  // namespace bobbin
