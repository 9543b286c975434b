#include "exchange/block_codec.h"

#include <zstd.h>

#include <algorithm>
#include <array>

#include "common/bytes.h"
#include "common/invariant.h"

// A block is a BlockHeader, a Shape for each whole group, the packed lanes, and one zstd frame with all other bytes.
// A lane is its lowest value, a width, and each value's excess over the lowest in that many bits.
namespace bobbin {
namespace {

constexpr size_t kGroupBytes = 512;
/// So that a value and the bits before it in its first byte fit one word.
constexpr unsigned kWidestPacked = 56;

struct BlockHeader {
  uint32_t size = 0;
  uint32_t laneBytes = 0;
};

enum class Shape : uint8_t { Other, Words64, Words32, Words128 };

template <typename Word>
Word loadWord(const char* from) {
  Word word;
  std::memcpy(&word, from, sizeof word);
  return word;
}

/// Every `Stride`th word of a group.
template <typename Word, size_t Stride>
struct Lane {
  static constexpr size_t kStep = sizeof(Word) * Stride;
  static constexpr size_t kCount = kGroupBytes / kStep;

  explicit Lane(const char* first) : first(first) {
    using Signed = std::make_signed_t<Word>;
    Signed low = loadWord<Signed>(first);
    Signed high = low;
    for (size_t index = 0; index < kCount; ++index) {
      const auto value = loadWord<Signed>(first + index * kStep);
      low = std::min(low, value);
      high = std::max(high, value);
    }
    lowest = static_cast<Word>(low);
    width = std::bit_width(static_cast<Word>(static_cast<Word>(high) - lowest));
  }

  size_t packedBytes() const { return width > kWidestPacked ? kGroupBytes : sizeof(Word) + 1 + kCount / 8 * width; }

  /// Also overwrites up to a word past the end, which it returns.
  char* pack(char* to) const {
    std::memcpy(to, &lowest, sizeof lowest);
    to[sizeof lowest] = static_cast<char>(width);
    to += sizeof lowest + 1;
    uint64_t pending = 0;
    unsigned bits = 0;
    for (size_t index = 0; index < kCount; ++index) {
      pending |= uint64_t{static_cast<Word>(loadWord<Word>(first + index * kStep) - lowest)} << bits;
      std::memcpy(to, &pending, sizeof pending);
      bits += width;
      to += bits / 8;
      pending >>= bits / 8 * 8;
      bits %= 8;
    }
    return to;
  }

  /// A word past the end of `lanes` must be readable.
  static void unpack(ByteReader& lanes, char* first) {
    const auto lowest = lanes.read<Word>();
    const unsigned width = lanes.read<uint8_t>();
    if (width > kWidestPacked) throw CorruptData("a lane is too wide");
    const char* packed = lanes.take(kCount / 8 * width).data();
    const uint64_t mask = (uint64_t{1} << width) - 1;
    for (size_t index = 0, bit = 0; index < kCount; ++index, bit += width) {
      const auto value = static_cast<Word>(lowest + (loadWord<uint64_t>(packed + bit / 8) >> bit % 8 & mask));
      std::memcpy(first + index * kStep, &value, sizeof value);
    }
  }

  const char* const first;
  Word lowest;
  unsigned width;
};

/// Packs a group at `to` and moves that on, unless it would save little.
Shape packGroup(const char* group, char*& to) {
  constexpr size_t kWorthPacking = kGroupBytes * 3 / 4;
  if (const Lane<uint64_t, 1> words(group); words.packedBytes() <= kWorthPacking) {
    // A 128-bit integer's halves are far apart, and each is narrow.
    const Lane<uint64_t, 2> low(group);
    const bool hasHighHalves = loadWord<uint64_t>(group + 8) == 0 && loadWord<uint64_t>(group + 24) == 0;
    if (hasHighHalves) {
      const Lane<uint64_t, 2> high(group + 8);
      to = high.pack(low.pack(to));
      return Shape::Words128;
    }
    if (words.width <= 32 || Lane<uint32_t, 1>(group).packedBytes() >= words.packedBytes()) {
      to = words.pack(to);
      return Shape::Words64;
    }
  }
  const Lane<uint32_t, 1> halves(group);
  if (halves.packedBytes() > kWorthPacking) return Shape::Other;
  to = halves.pack(to);
  return Shape::Words32;
}

void unpackGroup(Shape shape, ByteReader& lanes, ByteReader& others, char* group) {
  switch (shape) {
    case Shape::Other:
      others.take(kGroupBytes).copy(group, kGroupBytes);
      return;
    case Shape::Words64:
      return Lane<uint64_t, 1>::unpack(lanes, group);
    case Shape::Words32:
      return Lane<uint32_t, 1>::unpack(lanes, group);
    case Shape::Words128:
      Lane<uint64_t, 2>::unpack(lanes, group);
      return Lane<uint64_t, 2>::unpack(lanes, group + 8);
  }
  throw CorruptData("a group has no known shape");
}

/// These take longer to make than a small block does to compress.
ZSTD_CCtx* compressor() {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  return context.get();
}

ZSTD_DCtx* decompressor() {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  return context.get();
}

Page decode(ByteReader block) {
  const auto header = block.read<BlockHeader>();
  const std::string_view shapes = block.take(header.size / kGroupBytes);
  ByteReader lanes(block.take(header.laneBytes));
  if (block.rest().size() < sizeof(uint64_t)) throw CorruptData("it has no zstd frame");
  const size_t tailBytes = header.size % kGroupBytes;
  Page plain(std::ranges::count(shapes, static_cast<char>(Shape::Other)) * kGroupBytes + tailBytes);
  if (ZSTD_decompressDCtx(decompressor(), plain.span().data(), plain.span().size(), block.rest().data(),
                          block.rest().size()) != plain.span().size()) {
    throw CorruptData("zstd cannot read it");
  }
  if (plain.span().size() == header.size) return plain;
  Page page(header.size);
  ByteReader others(plain.view());
  char* to = page.span().data();
  for (const char shape : shapes)
    unpackGroup(static_cast<Shape>(shape), lanes, others, std::exchange(to, to + kGroupBytes));
  others.take(tailBytes).copy(to, tailBytes);
  return page;
}

}  // namespace

std::string compressBlock(std::string_view bytes) {
  const size_t groups = bytes.size() / kGroupBytes;
  Page block(sizeof(BlockHeader) + groups + ZSTD_compressBound(bytes.size()) + kGroupBytes);
  Page others(bytes.size());
  char* const shapes = block.span().data() + sizeof(BlockHeader);
  char* lanesEnd = shapes + groups;
  char* othersEnd = others.span().data();
  for (size_t index = 0; index < groups; ++index) {
    const char* group = bytes.data() + index * kGroupBytes;
    const Shape shape = packGroup(group, lanesEnd);
    shapes[index] = static_cast<char>(shape);
    if (shape == Shape::Other) othersEnd = std::copy_n(group, kGroupBytes, othersEnd);
  }
  othersEnd = std::ranges::copy(bytes.substr(groups * kGroupBytes), othersEnd).out;

  const BlockHeader header{static_cast<uint32_t>(bytes.size()), static_cast<uint32_t>(lanesEnd - shapes - groups)};
  std::memcpy(block.span().data(), &header, sizeof header);
  const size_t used = lanesEnd - block.span().data();
  const size_t frameBytes = ZSTD_compressCCtx(compressor(), lanesEnd, block.span().size() - used, others.span().data(),
                                              othersEnd - others.span().data(), 1);
  invariant(!ZSTD_isError(frameBytes), "zstd has the room that it asks for");
  return std::string(block.view().substr(0, used + frameBytes));
}

Page decompressBlock(std::string_view block) {
  try {
    return decode(ByteReader(block));
  } catch (const std::runtime_error& error) {
    throw CorruptData(std::string("a compressed page is damaged: ") + error.what());
  }
}

uint32_t decompressedSize(std::string_view block) {
  if (block.size() < sizeof(BlockHeader)) throw CorruptData("a compressed page is cut short");
  return ByteReader(block).read<BlockHeader>().size;
}

}  // namespace bobbin
