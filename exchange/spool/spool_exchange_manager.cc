#include "exchange/spool/spool_exchange_manager.h"

#include <fcntl.h>

#include "exchange/queued_source.h"
#include "exchange/shuffle_file.h"
#include "exchange/sink_ledger.h"

namespace bobbin {
namespace {

class SpoolSource : public QueuedSource {
 public:
  explicit SpoolSource(fs::path root) : root_(std::move(root)) {}

 private:
  std::optional<Page> readPage() override {
    try {
      while (extents_.empty()) {
        const std::optional<PendingSink> next = peekSink();
        if (!next) return std::nullopt;
        open(*next);
        popSink();
      }
      Extent& extent = extents_.front();
      Page page = readFrame([&](std::span<char> buffer) { consume(extent, buffer); }, extent.size);
      if (extent.size == 0) extents_.pop_front();
      return page;
    } catch (const std::runtime_error& error) {
      throwOutputLost(sink_, error.what());
    }
  }

  void open(const PendingSink& sink) {
    sink_ = sink.id;
    const std::optional<ShuffleSlice> slice = ShuffleSlice::find(root_, sink.id, sink.partitions);
    if (!slice) throwOutputLost(sink_, "it is gone from the spool " + root_.string());
    extents_.assign(slice->extents.begin(), slice->extents.end());
    if (!extents_.empty()) data_ = openFile(slice->dataPath, O_RDONLY);
  }

  void consume(Extent& extent, std::span<char> buffer) {
    if (readAt(data_, buffer, extent.offset) != buffer.size()) throw CorruptData("a page is cut short");
    extent.offset += buffer.size();
    extent.size -= buffer.size();
  }

  const fs::path root_;
  AttemptId sink_;
  Fd data_;
  std::deque<Extent> extents_;
};

}  // namespace

std::unique_ptr<Exchange> SpoolExchangeManager::createExchange(const ExchangeContext& context,
                                                               uint32_t outputPartitionCount,
                                                               bool preserveOrderWithinPartition) {
  requireRunning();
  const fs::path directory = root_ / exchangeDirectory(context);
  // A failure here shows as the first sink's, which names the path.
  std::error_code ignored;
  fs::create_directories(directory, ignored);
  return std::make_unique<SinkLedger>(context, outputPartitionCount, preserveOrderWithinPartition,
                                      [this, directory] { remover_.post([directory] { removeTree(directory); }); });
}

std::unique_ptr<ExchangeSink> SpoolExchangeManager::createSink(const SinkInstanceHandle& instance) {
  requireRunning();
  return std::make_unique<FileSink>(root_, instance);
}

std::unique_ptr<ExchangeSource> SpoolExchangeManager::createSource() {
  requireRunning();
  return std::make_unique<SpoolSource>(root_);
}

void SpoolExchangeManager::removeJob(const JobId& job) { removeTree(root_ / job); }

}  // namespace bobbin
