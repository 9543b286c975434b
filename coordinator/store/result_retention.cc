#include "coordinator/store/result_retention.h"

#include <algorithm>
#include <ranges>

namespace bobbin {
namespace {

bool isClearlySmaller(uint64_t bytes, uint64_t than) { return bytes < than - than / 4; }

void sortFirstToGoFirst(std::vector<KeptResult>& results) {
  std::ranges::sort(results, std::greater(), &KeptResult::bytes);
  for (auto largest = results.begin(); largest != results.end();) {
    const auto smaller = std::find_if(largest, results.end(), [&](const KeptResult& result) {
      return isClearlySmaller(result.bytes, largest->bytes);
    });
    std::ranges::sort(largest, smaller, {}, &KeptResult::endedAt);
    largest = smaller;
  }
}

}  // namespace

std::vector<KeptResult> resultsOverBudget(std::vector<KeptResult> results, uint64_t budget) {
  sortFirstToGoFirst(results);
  std::vector<KeptResult> over;
  for (KeptResult& result : std::views::reverse(results)) {
    if (result.bytes <= budget) {
      budget -= result.bytes;
    } else {
      over.push_back(std::move(result));
    }
  }
  return over;
}

std::vector<KeptResult> resultsToMakeRoom(std::vector<KeptResult> results, uint64_t shortage, uint64_t newcomerBytes) {
  std::erase_if(results, [&](const KeptResult& result) { return isClearlySmaller(result.bytes, newcomerBytes); });
  uint64_t total = 0;
  for (const KeptResult& result : results) total += result.bytes;
  if (total < shortage) return {};
  return resultsOverBudget(std::move(results), total - shortage);
}

}  // namespace bobbin
