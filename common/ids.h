#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace bobbin {

using JobId = std::string;
using NodeName = std::string;
using ContainerId = std::string;
/// Counts a job's execution blocks from 0. A block reads only blocks with lower ids.
using BlockId = uint32_t;
using TaskIndex = uint32_t;
/// Never reused: the high half is the coordinator's epoch, which fences attempts of an earlier start.
using AttemptNumber = uint64_t;

struct AttemptId {
  JobId job;
  BlockId block = 0;
  TaskIndex task = 0;
  AttemptNumber number = 0;

  auto operator<=>(const AttemptId&) const = default;
};

/// The indexes `[begin, end)`.
struct IndexRange {
  uint32_t begin = 0;
  uint32_t end = 0;

  uint32_t size() const { return end - begin; }
  bool contains(uint32_t index) const { return begin <= index && index < end; }
  auto operator<=>(const IndexRange&) const = default;
};

/// Whether `text` can stand as one component of a path or URI with no escaping.
inline bool isSafeId(std::string_view text) {
  constexpr size_t kMaxLength = 128;
  return !text.empty() && text.size() <= kMaxLength && text.front() != '.' && std::ranges::all_of(text, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '_' ||
           c == '.';
  });
}

}  // namespace bobbin
