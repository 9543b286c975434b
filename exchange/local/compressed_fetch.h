#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "exchange/local/fetch.h"

namespace bobbin {

/// A fetch from another host. A thread of its own keeps the link busy while the reader computes, and holds what has
/// come, still compressed, within its share of `FetchOptions::readAheadBytes`.
class CompressedFetch : public Fetch {
 public:
  CompressedFetch(ConnectionPool& pool, std::string address, FetchUri uri, std::function<bool()> cancelled);
  ~CompressedFetch() override;

  void readExactly(std::span<char> buffer) override;

 private:
  void receiveAll();
  Page takeBlock();

  ConnectionPool& pool_;
  std::atomic<bool> isDropped_ = false;
  FetchConnection connection_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Page> blocks_;
  uint64_t heldBytes_ = 0;
  /// Why no block follows those held.
  std::exception_ptr end_;

  Page current_{0};
  std::string_view unread_;
  std::thread receiver_;
};

}  // namespace bobbin
