#pragma once

#include <deque>

#include "storage/storage.h"

namespace bobbin {

/// Keeps ahead of a reader that goes through part of an object from its start. It reaches further the more has been
/// read, so a peek fetches little. For one thread.
class StreamAhead {
 public:
  StreamAhead(Extent part, uint64_t budget) : part_(part), budget_(budget), next_(part.offset), expected_(next_) {}

  /// To be called before each read. One out of turn changes nothing.
  void beforeRead(ObjectReader& object, Extent read);

 private:
  struct Held {
    uint64_t end;
    Prefetch bytes;
  };

  const Extent part_;
  const uint64_t budget_;
  uint64_t next_;
  uint64_t expected_;
  std::deque<Held> held_;
};

}  // namespace bobbin
