#include "planner/cut/skew.h"

namespace bobbin {
namespace {

/// How many bytes of hash table a byte of the input becomes.
double growthOf(const Input& input) {
  // A hash, flags, padding, and slots in a table that is at most half full.
  constexpr double kRowOverhead = 48;
  return 1 + kRowOverhead * static_cast<double>(input.rows()) / static_cast<double>(input.weight() + 1);
}

bool fitsHashTable(const CutContext& context, const Input& input, uint64_t bytes) {
  return static_cast<double>(bytes) * growthOf(input) <= static_cast<double>(hashTableBudget(context));
}

}  // namespace

uint64_t hashTableBudget(const CutContext& context) { return context.statement.containerMemory / 8; }

uint64_t hashTableBytes(const Input& input) {
  constexpr double kMostBytes = 1e18;
  return static_cast<uint64_t>(std::min(static_cast<double>(input.weight()) * growthOf(input), kMostBytes));
}

bool isSkewed(const Input& exchange) {
  const std::vector<uint64_t>& bytes = exchange.blocks[0]->output.value().partitionBytes;
  return std::ranges::max(bytes) > std::max(2 * exchange.weight() / bytes.size(), CutContext::kSmallBytes);
}

std::vector<uint32_t> overflowingPartitions(const CutContext& context, const Input& exchange) {
  const std::vector<uint64_t>& bytes = exchange.blocks[0]->output.value().partitionBytes;
  // Every partition gets its share of the ordinary keys, so what one has beyond that is hot.
  const uint64_t ordinary = std::ranges::min(bytes);
  std::vector<uint32_t> found;
  for (uint32_t partition = 0; partition < bytes.size(); ++partition) {
    if (!fitsHashTable(context, exchange, bytes[partition] - ordinary)) found.push_back(partition);
  }
  return found;
}

bool overflows(const CutContext& context, const Input& input) {
  return !input.hashKeys.empty() && !overflowingPartitions(context, input).empty();
}

bool eachProducerFits(const CutContext& context, const Input& exchange) {
  return fitsHashTable(context, exchange, std::ranges::max(exchange.blocks[0]->output.value().taskBytes));
}

}  // namespace bobbin
