#pragma once

#include <string>
#include <vector>

#include "exchange/exchange.h"

// GET /v1/shuffle/<job>/<block>/<first partition>-<end partition>/<task>-<attempt>,<task>-<attempt>,...
//
// Needs the job's token. The body has, for each sink in the order asked, a SinkHeader and then that many bytes of
// frames. `Range: bytes=N-` resumes it.
//
// With `Accept-Encoding: bobbin-blocks` that body comes in chunks, as frames that each hold a compressed block of it
// (`exchange/block_codec.h`). Ranges, and the length in `Bobbin-Length`, still count its plain bytes.
namespace bobbin {

constexpr const char* kBlockEncoding = "bobbin-blocks";
constexpr const char* kPlainLengthHeader = "bobbin-length";
constexpr size_t kFetchBlockBytes = size_t{256} << 10;

struct FetchUri {
  static constexpr size_t kMaxSinks = 512;

  struct Sink {
    TaskIndex task = 0;
    AttemptNumber attempt = 0;
  };

  ExchangeContext exchange;
  IndexRange partitions;
  std::vector<Sink> sinks;

  /// Nothing unless `path` has exactly this form. A job id that could leave its directory does not.
  static std::optional<FetchUri> parse(std::string_view path);
  std::string toString() const;
};

struct SinkHeader {
  enum class Status : uint32_t { Present = 0x4F4B4159, Missing = 0x474F4E45, Damaged = 0x42414421 };

  Status status = Status::Present;
  TaskIndex task = 0;
  uint64_t size = 0;
};

}  // namespace bobbin
