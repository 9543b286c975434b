#include "exchange/spool/spool_exchange_manager.h"

#include <future>

#include "common/log.h"
#include "common/units.h"
#include "exchange/queued_source.h"
#include "exchange/shuffle_file.h"
#include "exchange/sink_ledger.h"

namespace bobbin {
namespace {

class SpoolSource : public QueuedSource {
 public:
  SpoolSource(Storage& storage, std::string root) : storage_(storage), root_(std::move(root)) {}

 private:
  std::optional<Page> readPage() override {
    while (extents_.empty()) {
      const std::optional<PendingSink> next = peekSink();
      if (!next) return std::nullopt;
      open(*next);
      popSink();
    }
    try {
      Extent& extent = extents_.front();
      Page page = readFrame([&](std::span<char> buffer) { consume(extent, buffer); }, extent.size);
      if (extent.size == 0) extents_.pop_front();
      return page;
    } catch (const std::exception& error) {
      throwOutputLost(sink_, error.what());
    }
  }

  void open(const PendingSink& sink) {
    sink_ = sink.id;
    std::optional<ShuffleSlice> slice;
    try {
      slice = ShuffleSlice::find(storage_, root_, sink.id, sink.partitions);
    } catch (const CorruptData& error) {
      throwOutputLost(sink_, error.what());
    }
    if (!slice) throwOutputLost(sink_, "it is gone from the spool " + root_);
    extents_.assign(slice->extents.begin(), slice->extents.end());
    data_ = std::move(slice->data);
  }

  /// Reads ahead within the extent, since on S3 each read is a request.
  void consume(Extent& extent, std::span<char> buffer) {
    while (!buffer.empty()) {
      if (ahead_.empty()) {
        window_.resize(std::min(extent.size, isS3Path(root_) ? 8 * kMiB : 256 * kKiB));
        data_->readAt(window_, extent.offset);
        ahead_ = window_;
      }
      const size_t count = ahead_.copy(buffer.data(), buffer.size());
      ahead_.remove_prefix(count);
      buffer = buffer.subspan(count);
      extent = {extent.offset + count, extent.size - count};
    }
  }

  Storage& storage_;
  const std::string root_;
  AttemptId sink_;
  std::unique_ptr<ObjectReader> data_;
  std::deque<Extent> extents_;
  std::string window_;
  std::string_view ahead_;
};

}  // namespace

std::unique_ptr<Exchange> SpoolExchangeManager::createExchange(const ExchangeContext& context,
                                                               uint32_t outputPartitionCount,
                                                               bool preserveOrderWithinPartition) {
  requireRunning();
  const std::string directory = root_ + "/" + exchangeDirectory(context);
  try {
    storage().makeDirectory(directory);
  } catch (const std::exception& error) {
    // The first sink fails too, and takes the reason to the user.
    log::warn("cannot prepare the spool", {{"job", context.job}, {"error", error.what()}});
  }
  return std::make_unique<SinkLedger>(context, outputPartitionCount, preserveOrderWithinPartition, [this, directory] {
    remover_.post([this, directory] { storage().removeDirectory(directory); });
  });
}

std::unique_ptr<ExchangeSink> SpoolExchangeManager::createSink(const SinkInstanceHandle& instance) {
  requireRunning();
  return std::make_unique<FileSink>(storage(), root_, instance);
}

std::unique_ptr<ExchangeSource> SpoolExchangeManager::createSource() {
  requireRunning();
  return std::make_unique<SpoolSource>(storage(), root_);
}

void SpoolExchangeManager::removeJob(const JobId& job) {
  // It waits its turn, since two removals of one tree trip each other up.
  const auto removal =
      std::make_shared<std::packaged_task<void()>>([&] { storage().removeDirectory(root_ + "/" + job); });
  std::future<void> removed = removal->get_future();
  remover_.post([removal] { (*removal)(); });
  removed.get();
}

}  // namespace bobbin
