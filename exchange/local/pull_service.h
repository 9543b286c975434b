#pragma once

#include <atomic>

#include "common/http/server.h"
#include "common/secret.h"
#include "common/units.h"
#include "exchange/index_cache.h"
#include "storage/local_storage.h"

namespace bobbin {

/// Answers fetch URIs from a node's shuffle directories. The agent hosts it, so output outlives its container.
/// Thread-safe.
class PullService {
 public:
  PullService(std::vector<fs::path> roots, Secret secret) : roots_(std::move(roots)), secret_(std::move(secret)) {}

  /// Whether the request is a fetch that carries its job's token.
  bool authorize(const http::Request& request) const;
  void handle(const http::Request& request, http::Responder& responder);

  uint64_t requestsServed() const { return requestsServed_; }
  uint64_t bytesServed() const { return bytesServed_; }

 private:
  const std::vector<fs::path> roots_;
  const Secret secret_;
  LocalStorage disk_;
  /// Enough for 1,000 tasks on this node by 2,000 partitions.
  IndexCache indexes_{32 * kMiB};
  std::atomic<uint64_t> requestsServed_ = 0;
  std::atomic<uint64_t> bytesServed_ = 0;
};

}  // namespace bobbin
