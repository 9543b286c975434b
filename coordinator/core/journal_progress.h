#pragma once

#include "coordinator/core/events.h"

namespace bobbin {

/// What the core has heard of the journal's syncs. A state machine that must wait for one keeps the position that
/// `Journal::sync` gave it, and asks here after each event.
class JournalProgress {
 public:
  void handle(const JournalSynced& event) { durable_ = std::max(durable_, event.upTo); }

  void handle(const JournalFailed& event) {
    if (event.upTo >= failed_.upTo) failed_ = event;
  }

  bool isDurable(JournalPosition position) const { return position <= durable_; }

  /// Why the position is not durable yet; null if it is, or if no try to make it so has failed.
  const Failure* failureAt(JournalPosition position) const {
    return !isDurable(position) && position <= failed_.upTo ? &failed_.failure : nullptr;
  }

 private:
  JournalPosition durable_ = 0;
  JournalFailed failed_;
};

}  // namespace bobbin
