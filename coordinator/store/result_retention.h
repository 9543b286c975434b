#pragma once

#include <vector>

#include "common/clock.h"
#include "common/ids.h"

// Which results go when space is short: the largest, and among like sizes the oldest. So a result never makes a
// clearly smaller one go.
namespace bobbin {

struct KeptResult {
  JobId job;
  uint64_t bytes = 0;
  WallMicros endedAt = 0;
};

/// Those that must go for the rest to fit in `budget`.
std::vector<KeptResult> resultsOverBudget(std::vector<KeptResult> results, uint64_t budget);

/// Those that must go to free `shortage` bytes for a new result of `newcomerBytes`. None if that cannot be done.
std::vector<KeptResult> resultsToMakeRoom(std::vector<KeptResult> results, uint64_t shortage, uint64_t newcomerBytes);

}  // namespace bobbin
