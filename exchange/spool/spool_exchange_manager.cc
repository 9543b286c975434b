#include "exchange/spool/spool_exchange_manager.h"

#include <boost/asio/packaged_task.hpp>

#include "common/background.h"
#include "common/log.h"
#include "common/units.h"
#include "exchange/queued_source.h"
#include "exchange/shuffle_file.h"
#include "exchange/sink_ledger.h"

namespace bobbin {
namespace {

class SpoolSource : public QueuedSource {
 public:
  SpoolSource(Storage& storage, IndexCache& indexes, std::string root)
      : storage_(storage), indexes_(indexes), root_(std::move(root)) {}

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
      slice = ShuffleSlice::find(storage_, indexes_, root_, sink.id, sink.partitions);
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
  IndexCache& indexes_;
  const std::string root_;
  AttemptId sink_;
  std::unique_ptr<ObjectReader> data_;
  std::deque<Extent> extents_;
  std::string window_;
  std::string_view ahead_;
};

}  // namespace

/// One thread, since two removals of one tree trip each other up.
struct SpoolExchangeManager::Remover {
  ThreadPool thread{1};
};

SpoolExchangeManager::SpoolExchangeManager(Storages& storages, std::string root)
    : storages_(storages), root_(std::move(root)) {}

SpoolExchangeManager::~SpoolExchangeManager() {
  if (remover_) remover_->thread.join();
}

SpoolExchangeManager::Remover& SpoolExchangeManager::remover() {
  const std::lock_guard lock(mutex_);
  if (!remover_) remover_ = std::make_unique<Remover>();
  return *remover_;
}

void SpoolExchangeManager::prepareJob(const JobId& job) {
  {
    const std::lock_guard lock(mutex_);
    if (prepared_.contains(job)) return;
  }
  try {
    storage().makeDirectory(root_ + "/" + job);
  } catch (const std::exception& error) {
    // The first sink fails too, and takes the reason to the user.
    log::warn("cannot prepare the spool", {{"job", job}, {"error", error.what()}});
  }
  const std::lock_guard lock(mutex_);
  prepared_.insert(job);
}

std::unique_ptr<Exchange> SpoolExchangeManager::createExchange(const ExchangeContext& context,
                                                               uint32_t outputPartitionCount,
                                                               bool preserveOrderWithinPartition) {
  requireRunning();
  const std::string directory = root_ + "/" + exchangeDirectory(context);
  prepareJob(context.job);
  return std::make_unique<SinkLedger>(context, outputPartitionCount, preserveOrderWithinPartition, [this, directory] {
    inBackground(remover().thread, [this, directory] { storage().removeDirectory(directory); });
  });
}

std::unique_ptr<ExchangeSink> SpoolExchangeManager::createSink(const SinkInstanceHandle& instance) {
  requireRunning();
  const std::string directory = root_ + "/" + exchangeDirectory({instance.id.job, instance.id.block});
  try {
    storage().makeSubdirectory(directory);
  } catch (const std::system_error& error) {
    throwDiskError(error, directory);
  }
  return std::make_unique<FileSink>(storage(), root_, instance);
}

std::unique_ptr<ExchangeSource> SpoolExchangeManager::createSource() {
  requireRunning();
  return std::make_unique<SpoolSource>(storage(), indexes_, root_);
}

void SpoolExchangeManager::removeJob(const JobId& job) {
  std::packaged_task<void()> removal([&] { storage().removeDirectory(root_ + "/" + job); });
  boost::asio::post(remover().thread, std::move(removal)).get();
  const std::lock_guard lock(mutex_);
  prepared_.erase(job);
}

}  // namespace bobbin
