#include "exchange/local/pull_service.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "common/bytes.h"
#include "common/log.h"
#include "common/units.h"
#include "exchange/block_codec.h"
#include "exchange/local/fetch_protocol.h"
#include "exchange/shuffle_file.h"

namespace bobbin {
namespace {

/// Holds no descriptor, since one request can name hundreds.
struct Part {
  SinkHeader header;
  std::string dataPath;
  std::vector<Extent> extents;
};

Part locate(Storage& disk, IndexCache& indexes, const std::vector<fs::path>& roots, const AttemptId& id,
            IndexRange partitions) {
  auto status = SinkHeader::Status::Missing;
  for (const fs::path& root : roots) {
    try {
      if (const auto slice = ShuffleSlice::find(disk, indexes, root, id, partitions)) {
        return {{SinkHeader::Status::Present, id.task, totalSize(slice->extents)},
                slice->data->info().path,
                slice->extents};
      }
    } catch (const CorruptData& error) {
      log::warn("shuffle output is damaged",
                {{"job", id.job}, {"block", id.block}, {"task", id.task}, {"error", error.what()}});
      status = SinkHeader::Status::Damaged;
    }
  }
  return {{status, id.task}};
}

/// 0 with no Range header; nothing unless it has the form `bytes=N-`.
std::optional<uint64_t> resumeOffset(std::string_view range) {
  constexpr std::string_view kUnit = "bytes=";
  if (range.empty()) return 0;
  if (!range.starts_with(kUnit) || !range.ends_with('-')) return std::nullopt;
  return toInteger<uint64_t>(range.substr(kUnit.size(), range.size() - kUnit.size() - 1));
}

/// Stands in for a responder, and sends it compressed blocks.
class BlockWriter {
 public:
  explicit BlockWriter(http::Responder& responder) : responder_(responder) {}

  void write(std::string_view bytes) {
    append(bytes.size(), [&](std::span<char> to, uint64_t done) { bytes.copy(to.data(), to.size(), done); });
  }

  void sendFile(const Fd& file, uint64_t offset, uint64_t size) {
    append(size, [&](std::span<char> to, uint64_t done) {
      if (readAt(file, to, offset + done) != to.size()) throw CorruptData("a shuffle file is cut short");
    });
  }

  void flush() {
    if (size_ == 0) return;
    const std::string block = compressBlock(plain_.view().substr(0, std::exchange(size_, 0)));
    responder_.write(std::string(asBytes(headerOf(block))) + block);
  }

 private:
  void append(uint64_t size, const std::function<void(std::span<char>, uint64_t done)>& fill) {
    for (uint64_t done = 0; done < size;) {
      const size_t count = std::min(size - done, kFetchBlockBytes - size_);
      fill(plain_.span().subspan(size_, count), done);
      done += count;
      size_ += count;
      if (size_ == kFetchBlockBytes) flush();
    }
  }

  http::Responder& responder_;
  Page plain_{kFetchBlockBytes};
  size_t size_ = 0;
};

template <typename Responder>
void sendParts(const std::vector<Part>& parts, uint64_t toSkip, Responder& responder) {
  const auto skipUpTo = [&](uint64_t size) {
    const uint64_t skipped = std::min(toSkip, size);
    toSkip -= skipped;
    return skipped;
  };
  for (const Part& part : parts) {
    responder.write(asBytes(part.header).substr(skipUpTo(sizeof part.header)));
    if (part.extents.empty()) continue;
    const Fd data = openFile(part.dataPath, O_RDONLY);
    for (const Extent& extent : part.extents) {
      const uint64_t skipped = skipUpTo(extent.size);
      responder.sendFile(data, extent.offset + skipped, extent.size - skipped);
    }
  }
}

}  // namespace

bool PullService::authorize(const http::Request& request) const {
  const auto uri = FetchUri::parse(request.path());
  return uri && tokensMatch(request.bearerToken(), secret_.jobToken(uri->exchange.job));
}

void PullService::handle(const http::Request& request, http::Responder& responder) {
  const auto uri = FetchUri::parse(request.path());
  if (!uri || request.method != "GET") return responder.send(http::Response::error(404, "NOT_FOUND", "no such route"));

  std::vector<Part> parts;
  uint64_t total = 0;
  for (const FetchUri::Sink& sink : uri->sinks) {
    parts.push_back(locate(disk_, indexes_, roots_, {uri->exchange.job, uri->exchange.block, sink.task, sink.attempt},
                           uri->partitions));
    total += sizeof(SinkHeader) + parts.back().header.size;
  }
  const auto offset = resumeOffset(request.header("range"));
  if (!offset || *offset >= total) {
    return responder.send(http::Response::error(416, "BAD_RANGE", "a range must be bytes=N- and inside the body"));
  }

  http::Response head{200, {{"content-type", "application/octet-stream"}}};
  if (*offset > 0) {
    head.status = 206;
    head.headers["content-range"] = fmt::format("bytes {}-{}/{}", *offset, total - 1, total);
  }
  if (request.header("accept-encoding") == kBlockEncoding) {
    head.headers["content-encoding"] = kBlockEncoding;
    head.headers[kPlainLengthHeader] = std::to_string(total - *offset);
    responder.begin(head, std::nullopt);
    BlockWriter blocks(responder);
    sendParts(parts, *offset, blocks);
    blocks.flush();
  } else {
    responder.begin(head, total - *offset);
    sendParts(parts, *offset, responder);
  }
  ++requestsServed_;
  bytesServed_ += total - *offset;
}

}  // namespace bobbin
