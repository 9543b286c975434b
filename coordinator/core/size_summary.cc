#include "coordinator/core/size_summary.h"

#include <algorithm>

namespace bobbin {

SizeSummary SizeSummary::of(const std::vector<uint64_t>& partitionBytes) {
  SizeSummary summary;
  std::vector<Partition>& largest = summary.largest;
  for (uint32_t index = 0; index < partitionBytes.size(); ++index) {
    const uint64_t bytes = partitionBytes[index];
    summary.totalBytes += bytes;
    const uint64_t toBeat = largest.size() == kMostListed ? largest.back().bytes : 0;
    if (bytes <= toBeat) continue;
    if (largest.size() == kMostListed) largest.pop_back();
    largest.insert(std::ranges::upper_bound(largest, bytes, std::greater(), &Partition::bytes), {index, bytes});
  }
  return summary;
}

std::vector<uint64_t> SizeSummary::estimate(uint32_t partitions) const {
  uint64_t remaining = totalBytes;
  for (const Partition& listed : largest) remaining -= listed.bytes;
  const uint64_t others = std::max<uint64_t>(partitions - largest.size(), 1);
  // Rounded up, so that no partition that may hold rows seems empty.
  std::vector<uint64_t> sizes(partitions, (remaining + others - 1) / others);
  for (const Partition& listed : largest) sizes.at(listed.index) = listed.bytes;
  return sizes;
}

}  // namespace bobbin
