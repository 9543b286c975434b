#pragma once

#include "exchange/local/fetch.h"
#include "exchange/queued_source.h"

namespace bobbin {

/// Reads sinks in order while fetching from many nodes at once.
///
/// It takes a window of sinks and sends one request to each node that holds some. The nodes then send in parallel,
/// while the reader computes.
class FetchLauncher : public QueuedSource {
 public:
  explicit FetchLauncher(ConnectionPool& pool) : pool_(pool) {}

 private:
  struct Turn {
    AttemptId sink;
    std::shared_ptr<Fetch> fetch;
  };

  void begin() override;
  std::optional<Page> readPage() override;
  void launchWindow();
  std::shared_ptr<Fetch> newFetch(const std::string& address, FetchUri uri);
  /// Nothing at the end of the sink.
  std::optional<Page> readFrom(const Turn& turn);
  [[noreturn]] void throwUnreachable(const Turn& turn, const NetworkError& error) const;
  [[noreturn]] void throwForVanishedSink(const Fetch& fetch);

  ConnectionPool& pool_;
  std::deque<Turn> window_;
  /// The unread bytes of the window's first sink, once its header has been read.
  std::optional<uint64_t> remaining_;
};

}  // namespace bobbin
