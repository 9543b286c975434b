#include "exchange/shuffle_file.h"

#include <fmt/format.h>

#include "common/bytes.h"
#include "common/error.h"

namespace bobbin {

void throwOutputLost(const AttemptId& producer, std::string_view reason) {
  throw Error({ErrorKind::OutputLost,
               fmt::format("cannot read the output of block {}, task {}: {}", producer.block, producer.task, reason),
               producer});
}

void throwDiskError(const std::system_error& error, const fs::path& path) {
  const bool isFull = error.code().value() == ENOSPC || error.code().value() == EDQUOT;
  throw Error(isFull ? ErrorKind::DiskFull : ErrorKind::Disk,
              fmt::format("cannot write {}: {}", path.string(),
                          isS3Path(path.string()) ? error.what() : error.code().message()));
}

FileSink::FileSink(Storage& storage, const std::string& root, SinkInstanceHandle instance)
    : storage_(storage),
      instance_(std::move(instance)),
      path_(root + "/" + shuffleFileName(instance_.id)),
      index_(instance_.partitionCount) {}

void FileSink::requireOpen() const {
  if (!isOpen_) throw std::logic_error("the sink is finished or aborted");
}

void FileSink::add(uint32_t partitionId, std::string_view page) {
  if (partitionId >= instance_.partitionCount) throw std::out_of_range("no such partition");
  const FrameHeader header = headerOf(page);
  const std::lock_guard lock(mutex_);
  requireOpen();
  if (page.empty()) return;
  try {
    if (!file_) file_ = storage_.create(path_);
    file_->write(asBytes(header), page);
  } catch (const std::system_error& error) {
    throwDiskError(error, path_);
  }
  index_.append(partitionId, header);
}

SinkOutput FileSink::finish() {
  const std::lock_guard lock(mutex_);
  requireOpen();
  isOpen_ = false;
  try {
    if (const std::unique_ptr<ObjectWriter> file = std::move(file_)) {
      file->write(index_.encode(instance_.id));
      file->finish();
    }
  } catch (const std::system_error& error) {
    throwDiskError(error, path_);
  }
  return index_.summarize();
}

void FileSink::abort() {
  const std::lock_guard lock(mutex_);
  isOpen_ = false;
  file_.reset();
}

std::optional<ShuffleSlice> ShuffleSlice::find(Storage& storage, IndexCache& indexes, const std::string& root,
                                               const AttemptId& id, IndexRange partitions) {
  try {
    ShuffleSlice slice{storage.open(root + "/" + shuffleFileName(id))};
    if (!slice.data) return std::nullopt;
    slice.extents = indexes.extents(*slice.data, id, partitions);
    return slice;
  } catch (const std::exception& error) {
    throw CorruptData(error.what());
  }
}

}  // namespace bobbin
