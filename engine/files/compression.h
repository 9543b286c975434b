#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace bobbin {

enum class Compression : uint8_t { None, Gzip, Zstd, Bzip2 };

/// By the ending of the name.
Compression compressionOf(std::string_view path);
/// `a.csv.gz` and `a.CSV` both give `.csv`.
std::string formatExtensionOf(std::string_view path);

/// Decompresses a series of streams, and checks every length and checksum in them. For one thread.
class Decoder {
 public:
  static std::unique_ptr<Decoder> make(Compression compression);

  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  /// Shortens both spans, of under 4 GiB, by what it used of them. Returns whether that ended a stream. Damage throws a
  /// `std::runtime_error`.
  virtual bool decode(std::span<const char>& input, std::span<char>& output) = 0;
};

}  // namespace bobbin
