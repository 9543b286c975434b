#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/frame.h"
#include "common/ids.h"

// An exchange carries one block's output, as opaque pages in numbered partitions, to the tasks that read it.
// Each attempt of a task writes its own sink instance, and exactly one finished instance per sink is delivered.
// Failures throw an `Error` whose kind tells the coordinator what to do.
namespace bobbin {

struct ExchangeContext {
  JobId job;
  BlockId block = 0;
};

struct SinkHandle {
  TaskIndex task = 0;
};

/// All that a runner needs to write one attempt's output.
struct SinkInstanceHandle {
  AttemptId id;
  uint32_t partitionCount = 1;
  bool preserveOrderWithinPartition = false;
};

struct SinkOutput {
  /// The fingerprint of an output with no page. Such an output is not stored, and not fetched.
  static constexpr uint64_t kEmpty = UINT64_MAX;

  std::vector<uint64_t> partitionBytes;
  /// Covers every page's content, partition and place. Two instances with equal fingerprints are interchangeable.
  uint64_t fingerprint = 0;
};

struct SinkLocation {
  TaskIndex task = 0;
  AttemptNumber attempt = 0;
  /// The `host:port` that serves it; unused where storage is shared.
  std::string address;
};

/// Names some partitions of some chosen sink instances.
struct SourceHandle {
  ExchangeContext exchange;
  IndexRange partitions;
  /// In task order, without the empty ones. Shared, because every reader of a hash exchange gets the same long list.
  std::shared_ptr<const std::vector<SinkLocation>> sinks;
};

enum class SinkVerdict : uint8_t {
  Chosen,
  /// Chosen in place of a lost instance whose data differed. All that was derived from the old one must be redone.
  ChosenWithDifferentData,
  /// Another instance is already chosen, or the exchange is closed.
  Discarded,
};

/// The coordinator's side. For one thread.
class Exchange {
 public:
  virtual ~Exchange() = default;

  /// Sinks are added in task order, from 0.
  virtual SinkHandle addSink(TaskIndex task) = 0;
  virtual void noMoreSinks() = 0;
  virtual SinkInstanceHandle instantiateSink(SinkHandle sink, AttemptNumber attempt) = 0;

  /// The first finished instance of a sink wins. Repeating the call for the winner changes nothing.
  virtual SinkVerdict sinkFinished(const SinkLocation& location, const SinkOutput& output) = 0;
  /// Lets another instance, or the same one found again, be chosen. Repeating it changes nothing.
  virtual void sinkLost(SinkHandle sink) = 0;
  virtual bool allRequiredSinksFinished() const = 0;

  /// Every sink in `sinks` must have a chosen instance.
  virtual std::vector<SourceHandle> getSourceHandles(IndexRange partitions, IndexRange sinks) = 0;

  /// Deletes the data of all instances, chosen or not. May be repeated. Destroying an exchange without closing
  /// it leaves the data for the coordinator's next start.
  virtual void close() = 0;
};

/// One attempt's output. `add` is thread-safe. Destroying an unfinished sink aborts it.
class ExchangeSink {
 public:
  virtual ~ExchangeSink() = default;

  /// Blocks until storage has taken the page, which is the back-pressure. Empty pages are dropped.
  virtual void add(uint32_t partitionId, std::string_view page) = 0;
  /// Makes the output readable. `add` or `finish` after `finish` or `abort` throws a `std::logic_error`.
  virtual SinkOutput finish() = 0;
  /// Deletes what was written. Does nothing after `finish` or `abort`.
  virtual void abort() = 0;
};

/// Reads handles in the order added, and their sinks one after another. For one thread at a time, but for `close`.
class ExchangeSource {
 public:
  virtual ~ExchangeSource() = default;

  virtual void addSourceHandles(const std::vector<SourceHandle>& handles) = 0;
  virtual void noMoreSourceHandles() = 0;
  /// Blocks for the next page. Gives nothing when the handles added so far are used up.
  virtual std::optional<Page> read() = 0;
  /// True once `read` has given nothing after `noMoreSourceHandles`.
  virtual bool isFinished() const = 0;
  /// From any thread. A blocked or later `read` throws, so that a cut-off input never looks complete.
  virtual void close() = 0;
};

/// Thread-safe. It must outlive what it creates.
class ExchangeManager {
 public:
  virtual ~ExchangeManager() = default;

  /// With `preserveOrderWithinPartition`, one writer's pages in one partition arrive in the order written.
  virtual std::unique_ptr<Exchange> createExchange(const ExchangeContext& context, uint32_t outputPartitionCount,
                                                   bool preserveOrderWithinPartition) = 0;
  virtual std::unique_ptr<ExchangeSink> createSink(const SinkInstanceHandle& instance) = 0;
  virtual std::unique_ptr<ExchangeSource> createSource() = 0;

  /// False where only finished sinks can be read, so consumers must wait for their producers.
  virtual bool supportsConcurrentReadAndWrite() const = 0;
  /// Whether finished output survives the node that wrote it.
  virtual bool outlivesNodes() const = 0;
  /// Frees sockets. It comes when no query uses the manager; creating anything later throws a `std::logic_error`.
  virtual void shutdown() = 0;
};

}  // namespace bobbin
