#pragma once

#include <fmt/format.h>

#include "common/error.h"
#include "common/units.h"

namespace bobbin {

/// Throws if this much is too much for a plan, which the coordinator holds, journals and sends to every container.
inline void requireFitsInPlan(uint64_t bytes, std::string_view what) {
  constexpr uint64_t kLargestPlan = 256 * kMiB;
  if (bytes <= kLargestPlan) return;
  throw Error(ErrorKind::User,
              fmt::format("{} would take {}, over the limit of {} for what travels in a plan: constants, variables, "
                          "lists of files, and the rows of read_blob, read_text and the like. Use several statements.",
                          what, formatBytes(bytes), formatBytes(kLargestPlan)));
}

}  // namespace bobbin
