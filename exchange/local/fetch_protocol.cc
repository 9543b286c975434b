#include "exchange/local/fetch_protocol.h"

#include <fmt/format.h>

#include "common/text.h"
#include "common/units.h"

namespace bobbin {
namespace {

constexpr std::string_view kPrefix = "/v1/shuffle/";

template <typename Second>
std::optional<std::pair<uint32_t, Second>> parsePair(std::string_view text) {
  const size_t dash = text.find('-');
  if (dash == std::string_view::npos) return std::nullopt;
  const auto first = toInteger<uint32_t>(text.substr(0, dash));
  const auto second = toInteger<Second>(text.substr(dash + 1));
  if (!first || !second) return std::nullopt;
  return std::pair(*first, *second);
}

}  // namespace

std::optional<FetchUri> FetchUri::parse(std::string_view path) {
  if (!path.starts_with(kPrefix)) return std::nullopt;
  const auto parts = split(path.substr(kPrefix.size()), '/');
  if (parts.size() != 4 || !isSafeId(parts[0])) return std::nullopt;
  const auto block = toInteger<BlockId>(parts[1]);
  const auto partitions = parsePair<uint32_t>(parts[2]);
  if (!block || !partitions || partitions->first > partitions->second) return std::nullopt;

  FetchUri uri{{std::string(parts[0]), *block}, {partitions->first, partitions->second}};
  for (const std::string_view text : split(parts[3], ',')) {
    const auto sink = parsePair<AttemptNumber>(text);
    if (!sink || uri.sinks.size() == kMaxSinks) return std::nullopt;
    uri.sinks.push_back({sink->first, sink->second});
  }
  return uri;
}

std::string FetchUri::toString() const {
  std::string path =
      fmt::format("{}{}/{}/{}-{}", kPrefix, exchange.job, exchange.block, partitions.begin, partitions.end);
  for (const Sink& sink : sinks)
    path += fmt::format("{}{}-{}", &sink == sinks.data() ? '/' : ',', sink.task, sink.attempt);
  return path;
}

}  // namespace bobbin
