#include "exchange/local/compressed_fetch.h"

#include "common/error.h"
#include "exchange/block_codec.h"

namespace bobbin {

CompressedFetch::CompressedFetch(ConnectionPool& pool, std::string address, FetchUri uri,
                                 std::function<bool()> cancelled)
    : Fetch(std::move(address), std::move(uri)),
      pool_(pool),
      connection_(pool, *this, FetchConnection::Encoding::Blocks,
                  [this, cancelled = std::move(cancelled)] { return isDropped_ || cancelled(); }),
      receiver_([this] { receiveAll(); }) {
  ++pool_.fetchesAhead;
}

CompressedFetch::~CompressedFetch() {
  {
    const std::lock_guard lock(mutex_);
    isDropped_ = true;
  }
  changed_.notify_all();
  receiver_.join();
  --pool_.fetchesAhead;
}

void CompressedFetch::receiveAll() {
  const auto hasRoom = [&] {
    return heldBytes_ <= pool_.options().readAheadBytes / std::max<size_t>(1, pool_.fetchesAhead);
  };
  std::exception_ptr end = std::make_exception_ptr(NetworkError("its answer ended early"));
  try {
    while (!connection_.isAtEnd()) {
      Page block = connection_.readBlock();
      std::unique_lock lock(mutex_);
      heldBytes_ += block.view().size();
      blocks_.push_back(std::move(block));
      changed_.notify_all();
      changed_.wait(lock, [&] { return isDropped_ || hasRoom(); });
      if (isDropped_) return;
    }
  } catch (...) {
    end = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  end_ = end;
  changed_.notify_all();
}

Page CompressedFetch::takeBlock() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !blocks_.empty() || end_; });
  if (blocks_.empty()) std::rethrow_exception(end_);
  Page block = std::move(blocks_.front());
  blocks_.pop_front();
  heldBytes_ -= block.view().size();
  changed_.notify_all();
  return block;
}

void CompressedFetch::readExactly(std::span<char> buffer) {
  while (!buffer.empty()) {
    if (unread_.empty()) {
      current_ = decompressBlock(takeBlock().view());
      unread_ = current_.view();
    }
    const size_t count = unread_.copy(buffer.data(), buffer.size());
    unread_.remove_prefix(count);
    buffer = buffer.subspan(count);
  }
}

}  // namespace bobbin
