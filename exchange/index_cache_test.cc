#include "exchange/index_cache.h"

#include <gtest/gtest.h>

#include "common/units.h"

namespace bobbin {
namespace {

constexpr uint32_t kPartitions = 300;
constexpr uint64_t kIndexBytes = 16 * kPartitions;
constexpr std::string_view kPage = "a few rows";
constexpr uint64_t kFrameBytes = sizeof(FrameHeader) + kPage.size();

/// A task's output in memory, with one page in each partition.
class CountedFile : public ObjectReader {
 public:
  explicit CountedFile(TaskIndex task) : id{"job", 0, task, 1}, bytes(kPartitions * kFrameBytes, 'x') {
    ShuffleIndex index(kPartitions);
    for (uint32_t partition = 0; partition < kPartitions; ++partition) index.append(partition, headerOf(kPage));
    bytes += index.encode(id);
    described = {shuffleFileName(id), bytes.size(), "first"};
  }

  const ObjectInfo& info() const override { return described; }
  void readAt(std::span<char> buffer, uint64_t offset) override {
    bytesRead += bytes.copy(buffer.data(), buffer.size(), offset);
  }
  void requireUnchanged() override {}

  uint64_t offsetOf(IndexCache& cache, uint32_t partition) {
    return cache.extents(*this, id, {partition, partition + 1}).at(0).offset;
  }

  AttemptId id;
  std::string bytes;
  ObjectInfo described;
  uint64_t bytesRead = 0;
};

TEST(IndexCache, ReadsAnIndexOnceForAllItsReaders) {
  IndexCache cache(kMiB);
  CountedFile file(0);
  for (uint32_t partition = 0; partition < kPartitions; ++partition) {
    EXPECT_EQ(file.offsetOf(cache, partition), partition * kFrameBytes);
  }
  EXPECT_LT(file.bytesRead, 2 * kIndexBytes);
}

TEST(IndexCache, KeepsNoIndexThatIsSmallerThanWhatWasAskedFor) {
  IndexCache cache(kMiB);
  CountedFile file(0);
  EXPECT_EQ(totalSize(cache.extents(file, file.id, {0, kPartitions})), kPartitions * kFrameBytes);
  EXPECT_EQ(cache.heldBytes(), 0U);
}

TEST(IndexCache, NoticesAFileThatWasDamagedSince) {
  IndexCache cache(kMiB);
  CountedFile file(0);
  file.offsetOf(cache, 0);
  file.bytes.end()[-30] ^= 1;
  file.described.version = "second";
  EXPECT_THROW(file.offsetOf(cache, 1), CorruptData);
}

TEST(IndexCache, NoticesAnotherTasksFileOfTheSameSizeAndTime) {
  IndexCache cache(kMiB);
  CountedFile file(0);
  file.offsetOf(cache, 0);
  file.bytes = CountedFile(1).bytes;
  EXPECT_THROW(file.offsetOf(cache, 1), CorruptData);
}

TEST(IndexCache, StaysInItsMemoryAndStillHelpsACycleThatDoesNotFit) {
  constexpr uint64_t kFiles = 50;
  constexpr uint32_t kRounds = 20;
  constexpr uint64_t kCapacity = 45 * kIndexBytes;
  IndexCache cache(kCapacity);
  std::vector<CountedFile> files;
  for (TaskIndex task = 0; task < kFiles; ++task) files.emplace_back(task);
  for (uint32_t partition = 0; partition < kRounds; ++partition) {
    for (CountedFile& file : files) {
      ASSERT_EQ(file.offsetOf(cache, partition), partition * kFrameBytes);
      ASSERT_LE(cache.heldBytes(), kCapacity);
    }
  }
  uint64_t bytesRead = 0;
  for (const CountedFile& file : files) bytesRead += file.bytesRead;
  EXPECT_LT(bytesRead, kRounds * kFiles * kIndexBytes / 2);
}

}  // namespace
}  // namespace bobbin
