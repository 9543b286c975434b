#include "exchange/local/fetch_launcher.h"

#include <fmt/format.h>

#include "common/invariant.h"
#include "exchange/local/compressed_fetch.h"
#include "exchange/shuffle_file.h"

namespace bobbin {
namespace {

constexpr size_t kMaxParallelFetches = 16;

SinkHeader readHeader(Fetch& fetch, const AttemptId& sink) {
  SinkHeader header;
  fetch.readExactly({reinterpret_cast<char*>(&header), sizeof header});
  if (header.status == SinkHeader::Status::Missing) throwOutputLost(sink, "it is gone from " + fetch.address());
  if (header.status != SinkHeader::Status::Present || header.task != sink.task) {
    throwOutputLost(sink, "its file is damaged on " + fetch.address());
  }
  return header;
}

}  // namespace

std::shared_ptr<Fetch> FetchLauncher::newFetch(const std::string& address, FetchUri uri) {
  const auto cancelled = [this] { return isClosed(); };
  if (pool_.isNear(address)) return std::make_shared<PlainFetch>(pool_, address, std::move(uri), cancelled);
  return std::make_shared<CompressedFetch>(pool_, address, std::move(uri), cancelled);
}

void FetchLauncher::launchWindow() {
  using Key = std::tuple<std::string, JobId, BlockId, IndexRange>;
  std::map<Key, FetchUri> uris;
  std::vector<std::pair<AttemptId, Key>> order;
  while (const std::optional<PendingSink> sink = peekSink()) {
    const AttemptId& id = sink->id;
    const Key key{sink->address, id.job, id.block, sink->partitions};
    if (!uris.contains(key) && uris.size() == kMaxParallelFetches) break;
    FetchUri& uri = uris.try_emplace(key, FetchUri{{id.job, id.block}, sink->partitions}).first->second;
    if (uri.sinks.size() == FetchUri::kMaxSinks) break;
    uri.sinks.push_back({id.task, id.number});
    order.emplace_back(id, key);
    popSink();
  }

  std::map<Key, std::shared_ptr<Fetch>> fetches;
  for (const auto& [id, key] : order) {
    std::shared_ptr<Fetch>& fetch = fetches[key];
    if (!fetch) fetch = newFetch(std::get<0>(key), uris.at(key));
    window_.push_back({id, fetch});
  }
}

void FetchLauncher::begin() {
  if (window_.empty()) launchWindow();
}

std::optional<Page> FetchLauncher::readPage() {
  while (true) {
    if (window_.empty()) launchWindow();
    if (window_.empty()) return std::nullopt;
    const Turn& turn = window_.front();
    try {
      try {
        if (std::optional<Page> page = readFrom(turn)) return page;
      } catch (const Fetch::Changed&) {
        throwForVanishedSink(*turn.fetch);
      }
    } catch (const CorruptData& error) {
      throwOutputLost(turn.sink, error.what());
    } catch (const NetworkError& error) {
      throwUnreachable(turn, error);
    }
    window_.pop_front();
    remaining_.reset();
  }
}

std::optional<Page> FetchLauncher::readFrom(const Turn& turn) {
  if (!remaining_) remaining_ = readHeader(*turn.fetch, turn.sink).size;
  if (*remaining_ == 0) return std::nullopt;
  Page page = readFrame([&](std::span<char> buffer) { turn.fetch->readExactly(buffer); }, *remaining_);
  const uint64_t frameBytes = sizeof(FrameHeader) + page.view().size();
  invariant(frameBytes <= *remaining_, "a frame lies within its sink's part of the body");
  *remaining_ -= frameBytes;
  return page;
}

void FetchLauncher::throwUnreachable(const Turn& turn, const NetworkError& error) const {
  requireOpen();
  throw Error({ErrorKind::FetchFailed, fmt::format("cannot fetch from {}: {}", turn.fetch->address(), error.what()),
               turn.sink});
}

void FetchLauncher::throwForVanishedSink(const Fetch& fetch) {
  // Asking for no partitions gives just the headers, which say which sink to blame.
  FetchUri uri = fetch.uri();
  uri.partitions = {};
  const std::shared_ptr<Fetch> headers = newFetch(fetch.address(), uri);
  for (const FetchUri::Sink& sink : uri.sinks) {
    readHeader(*headers, {uri.exchange.job, uri.exchange.block, sink.task, sink.attempt});
  }
  throw NetworkError("its answer changed while it was read");
}

}  // namespace bobbin
