#include "exchange/block_codec.h"

#include <gtest/gtest.h>

#include <random>

#include "common/bytes.h"

namespace bobbin {
namespace {

std::mt19937_64 repeatable(uint64_t seed) { return std::mt19937_64(seed); }

/// `count` integers of `size` bytes, from `lowest` and up to `width` bits above it.
std::string integers(std::mt19937_64& random, size_t count, size_t size, int64_t lowest, unsigned width) {
  std::string bytes;
  while (count-- > 0) {
    const auto value = static_cast<int64_t>(lowest + (width == 0 ? 0 : random() >> (64 - width)));
    bytes += asBytes(static_cast<__int128>(value)).substr(0, size);
  }
  return bytes;
}

std::string mixture(std::mt19937_64& random) {
  std::string bytes;
  for (size_t arrays = random() % 6; arrays > 0; --arrays) {
    const auto lowest = static_cast<int64_t>(random()) >> random() % 64;
    bytes += integers(random, random() % 400, size_t{1} << random() % 5, lowest, random() % 65);
  }
  return bytes;
}

TEST(BlockCodec, RestoresAnyMixtureOfArrays) {
  auto random = repeatable(1);
  for (int round = 0; round < 3000; ++round) {
    const std::string bytes = mixture(random);
    const std::string block = compressBlock(bytes);
    ASSERT_EQ(decompressedSize(block), bytes.size());
    ASSERT_TRUE(decompressBlock(block).view() == bytes) << "round " << round;
  }
}

TEST(BlockCodec, ShrinksIntegersToNearlyTheirWidth) {
  auto random = repeatable(2);
  constexpr size_t kCount = 8192;
  for (const size_t size : {4, 8, 16}) {
    for (const int64_t lowest : {0, 1'000'000'000, -500}) {
      const size_t bits = 8 * compressBlock(integers(random, kCount, size, lowest, 20)).size();
      EXPECT_LT(bits / kCount, size == 16 && lowest < 0 ? 48 : 26) << size << " bytes from " << lowest;
    }
  }
}

TEST(BlockCodec, HardlyGrowsNoise) {
  auto random = repeatable(3);
  EXPECT_LT(compressBlock(integers(random, 8192, 8, 0, 64)).size(), 8192 * 8 * 101 / 100);
}

TEST(BlockCodec, RefusesABlockThatIsCutShortAndSurvivesAnyOtherDamage) {
  auto random = repeatable(4);
  for (int round = 0; round < 3000; ++round) {
    std::string block = compressBlock(mixture(random));
    EXPECT_THROW(decompressBlock(block.substr(0, random() % block.size())), CorruptData);
    block[random() % block.size()] ^= static_cast<char>(1 << random() % 8);
    try {
      EXPECT_EQ(decompressBlock(block).view().size(), decompressedSize(block));
    } catch (const CorruptData& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("a compressed page is damaged"));
    }
  }
}

}  // namespace
}  // namespace bobbin
