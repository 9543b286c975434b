#include "engine/quantile_digests.h"

#include <span>

#include "common/bytes.h"
#include "t_digest.hpp"

namespace bobbin {
namespace {

/// As DuckDB declares it, in a source file.
struct ApproxQuantileState {
  duckdb_tdigest::TDigest* digest;
  uint64_t values;
};

}  // namespace

std::string centroidsOf(void* state) {
  duckdb_tdigest::TDigest* digest = static_cast<ApproxQuantileState*>(state)->digest;
  if (!digest) return "";
  digest->compress();
  const auto bytes = std::as_bytes(std::span(digest->processed()));
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void addCentroids(void* state, std::string_view centroids) {
  constexpr double kCompression = 100;
  auto& [digest, values] = *static_cast<ApproxQuantileState*>(state);
  ByteReader reader(centroids);
  for (size_t left = centroids.size() / sizeof(duckdb_tdigest::Centroid); left > 0; --left) {
    const auto centroid = reader.read<duckdb_tdigest::Centroid>();
    // The aggregate's destructor deletes it.
    if (!digest) digest = new duckdb_tdigest::TDigest(kCompression);
    digest->add(centroid.mean(), centroid.weight());
    values += static_cast<uint64_t>(centroid.weight());
  }
}

}  // namespace bobbin
