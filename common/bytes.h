#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

namespace bobbin {

static_assert(std::endian::native == std::endian::little, "stored and sent integers are little-endian");

template <typename T>
std::string_view asBytes(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Turns an integer from this machine's order to the network's, or back.
template <std::integral T>
T swapBytes(T value) {
  if constexpr (sizeof value == 8) return static_cast<T>(__builtin_bswap64(value));
  if constexpr (sizeof value == 4) return static_cast<T>(__builtin_bswap32(value));
  return sizeof value == 2 ? static_cast<T>(__builtin_bswap16(value)) : value;
}

/// The type is always spelled out, since it is part of a format.
template <std::integral T>
void appendBigEndian(std::string& out, std::type_identity_t<T> value) {
  out += asBytes(swapBytes(value));
}

/// Has `write` append to `out`, after a big-endian 32-bit count of those bytes plus `extra`.
void appendSized(std::string& out, uint32_t extra, const auto& write) {
  const size_t start = out.size();
  out.append(sizeof(uint32_t), '\0');
  write();
  const uint32_t size = swapBytes(static_cast<uint32_t>(out.size() - start - sizeof size + extra));
  std::memcpy(&out[start], &size, sizeof size);
}

struct EndOfData : std::runtime_error {
  EndOfData() : std::runtime_error("the data ends too early") {}
};

/// A checked cursor over bytes that may be damaged.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(size_t count) {
    if (count > rest_.size()) throw EndOfData();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <typename T>
  T read() {
    T value;
    const std::string_view bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  template <std::integral T>
  T readBigEndian() {
    return swapBytes(read<T>());
  }

  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

}  // namespace bobbin
