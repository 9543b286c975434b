#pragma once

#include <set>

#include "coordinator/core/context.h"

namespace bobbin {

/// Finds out which end of a failed fetch is at fault. The reader tries the holder's fetch port again, and so do up to
/// two bystanders: other nodes that are in good standing.
class FetchInquiry {
 public:
  /// Longer than an agent's own try takes.
  static constexpr Duration kLongest = std::chrono::seconds(5);

  enum class Verdict : uint8_t { Pending, Holder, Reader, Neither };

  FetchInquiry(Context& context, const JobId& job, NodeName reader, NodeName holder);

  void handle(const FetchPortTried& event);
  /// With no bystander that reached it, the holder is at fault.
  Verdict verdict(TimePoint now) const;

  /// What it holds up, until the verdict.
  std::vector<std::pair<AttemptId, Failure>> failedAttempts;

 private:
  const NodeName reader_;
  const NodeName holder_;
  const TimePoint deadline_;
  std::set<NodeName> silentBystanders_;
  bool bystanderReached_ = false;
  std::optional<bool> readerReached_;
};

}  // namespace bobbin
