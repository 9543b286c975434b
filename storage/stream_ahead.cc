#include "storage/stream_ahead.h"

#include <algorithm>

#include "common/units.h"

namespace bobbin {

void StreamAhead::beforeRead(ObjectReader& object, Extent read) {
  if (read.offset != next_) return;
  next_ = read.end();
  while (!held_.empty() && held_.front().end <= read.offset) held_.pop_front();
  expected_ = std::max(expected_, read.offset);
  const uint64_t reach = std::min(budget_, std::max(kMiB, 2 * (next_ - part_.offset)));
  const uint64_t step = std::max(reach / 4, std::min(reach, kMiB));
  while (expected_ < part_.end() && expected_ + step <= read.offset + reach) {
    const Extent more{expected_, std::min(step, part_.end() - expected_)};
    held_.push_back({more.end(), object.expect({more})});
    expected_ = more.end();
  }
}

}  // namespace bobbin
