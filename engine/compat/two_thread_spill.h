#pragma once

#include <cstdint>

namespace bobbin {

/// How many threads to give the library for that many cores. On exactly two, it repeats an aggregate's groups if only
/// one of the threads spills.
constexpr uint32_t soundThreadCount(uint32_t cores) { return cores == 2 ? 3 : cores; }

}  // namespace bobbin
