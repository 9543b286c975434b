#include "coordinator/core/fetch_inquiry.h"

namespace bobbin {

FetchInquiry::FetchInquiry(Context& context, const JobId& job, NodeName reader, NodeName holder)
    : reader_(std::move(reader)), holder_(std::move(holder)), deadline_(context.now + kLongest) {
  constexpr size_t kMostBystanders = 2;
  for (const auto& [name, node] : context.resources.nodes()) {
    if (!node.connected || node.excludedUntil || name == reader_ || name == holder_) continue;
    silentBystanders_.insert(name);
    context.ports.agents.tryFetchPort(job, name, holder_);
    if (silentBystanders_.size() == kMostBystanders) break;
  }
  if (!silentBystanders_.empty()) context.ports.agents.tryFetchPort(job, reader_, holder_);
}

void FetchInquiry::handle(const FetchPortTried& event) {
  if (event.holder != holder_) return;
  if (event.from == reader_) readerReached_ = event.reached;
  if (silentBystanders_.erase(event.from) > 0 && event.reached) bystanderReached_ = true;
}

FetchInquiry::Verdict FetchInquiry::verdict(TimePoint now) const {
  const bool isOverdue = now >= deadline_;
  if (!bystanderReached_) return silentBystanders_.empty() || isOverdue ? Verdict::Holder : Verdict::Pending;
  if (!readerReached_) return isOverdue ? Verdict::Reader : Verdict::Pending;
  return *readerReached_ ? Verdict::Neither : Verdict::Reader;
}

}  // namespace bobbin
