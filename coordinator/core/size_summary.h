#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace bobbin {

/// The sizes of one output's partitions, in a space that does not grow with their number. It keeps what plans are
/// shaped by: the total, and the few partitions that hold a hot key.
struct SizeSummary {
  static constexpr size_t kMostListed = 8;

  struct Partition {
    uint32_t index = 0;
    uint64_t bytes = 0;
  };

  uint64_t totalBytes = 0;
  std::vector<Partition> largest;

  static SizeSummary of(const std::vector<uint64_t>& partitionBytes);
  /// The partitions that are not listed share the remaining bytes equally.
  std::vector<uint64_t> estimate(uint32_t partitions) const;
};

}  // namespace bobbin
