#pragma once

#include <map>
#include <mutex>

#include "task_runner/row_writer.h"

namespace bobbin {

/// Lets several threads make one ordered output. DuckDB numbers the batches of rows that it gives them, and the pages
/// of a batch wait here until every earlier batch is complete. Thread-safe.
class BatchOrder {
 public:
  explicit BatchOrder(Output output) : output_(std::move(output)) {}

  void add(idx_t batch, uint32_t partition, std::string_view page) {
    const std::lock_guard lock(mutex_);
    if (batch <= current_) return output_.addPage(partition, page);
    held_.emplace(batch, std::pair(partition, string(page)));
    heldBytes_ += page.size();
  }

  /// Every batch before this one is complete.
  void advanceTo(idx_t batch) {
    const std::lock_guard lock(mutex_);
    current_ = std::max(current_, batch);
    while (!held_.empty() && held_.begin()->first <= current_) {
      const auto [partition, page] = std::move(held_.extract(held_.begin()).mapped());
      heldBytes_ -= page.size();
      output_.addPage(partition, page);
    }
  }

  /// Whether the batch's thread is so far ahead that it should rest.
  bool isFullFor(idx_t batch) {
    const std::lock_guard lock(mutex_);
    return batch > current_ && heldBytes_ > output_.run.readAheadBytes;
  }

 private:
  const Output output_;
  std::mutex mutex_;
  idx_t current_ = 0;
  std::multimap<idx_t, std::pair<uint32_t, string>> held_;
  uint64_t heldBytes_ = 0;
};

}  // namespace bobbin
