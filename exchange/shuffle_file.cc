#include "exchange/shuffle_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "common/error.h"

namespace bobbin {

void throwOutputLost(const AttemptId& producer, std::string_view reason) {
  throw Error({ErrorKind::OutputLost,
               fmt::format("cannot read the output of block {}, task {}: {}", producer.block, producer.task, reason),
               producer});
}

void throwDiskError(const std::system_error& error, const fs::path& path) {
  throw Error(ErrorKind::Disk, fmt::format("cannot write {}: {}", path.string(), error.code().message()));
}

FileSink::FileSink(const fs::path& root, SinkInstanceHandle instance)
    : instance_(std::move(instance)), stem_(root / shuffleStem(instance_.id)), index_(instance_.partitionCount) {
  try {
    data_ = openFile(stem_ + ".data", O_WRONLY | O_CREAT | O_EXCL, 0660);
  } catch (const std::system_error& error) {
    throwDiskError(error, stem_ + ".data");
  }
}

void FileSink::requireOpen() const {
  if (!data_) throw std::logic_error("the sink is finished or aborted");
}

void FileSink::add(uint32_t partitionId, std::string_view page) {
  if (partitionId >= instance_.partitionCount) throw std::out_of_range("no such partition");
  const std::lock_guard lock(mutex_);
  requireOpen();
  if (page.empty()) return;
  try {
    index_.append(partitionId, writeFrame(data_, page));
  } catch (const std::system_error& error) {
    throwDiskError(error, stem_ + ".data");
  }
}

SinkOutput FileSink::finish() {
  const std::lock_guard lock(mutex_);
  requireOpen();
  try {
    // A network file system reports a full disk, and shows the data to other nodes, only on close.
    if (::close(data_.release()) != 0) throwErrno("cannot close");
    replaceFile(stem_ + ".index", index_.encode(instance_.id), 0660);
  } catch (const std::system_error& error) {
    removeTree(stem_ + ".data");
    throwDiskError(error, stem_ + ".index");
  }
  return index_.summarize();
}

void FileSink::abort() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(data_, Fd())) removeTree(stem_ + ".data");
}

std::optional<ShuffleSlice> ShuffleSlice::find(const fs::path& root, const AttemptId& id, IndexRange partitions) {
  const std::string stem = root / shuffleStem(id);
  try {
    const ShuffleIndex index = ShuffleIndex::decode(readFile(stem + ".index"), id);
    if (fs::file_size(stem + ".data") != index.dataSize()) throw CorruptData("its data file has the wrong size");
    return ShuffleSlice{stem + ".data", index.extents(partitions)};
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::no_such_file_or_directory) return std::nullopt;
    throw CorruptData(error.what());
  }
}

uint64_t ShuffleSlice::size() const {
  uint64_t total = 0;
  for (const Extent& extent : extents) total += extent.size;
  return total;
}

}  // namespace bobbin
