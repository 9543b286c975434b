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
  throw Error(ErrorKind::Disk, fmt::format("cannot write {}: {}", path.string(),
                                           isS3Path(path.string()) ? error.what() : error.code().message()));
}

FileSink::FileSink(Storage& storage, const std::string& root, SinkInstanceHandle instance)
    : storage_(storage),
      instance_(std::move(instance)),
      stem_(root + "/" + shuffleStem(instance_.id)),
      index_(instance_.partitionCount) {
  try {
    data_ = storage_.create(stem_ + ".data");
  } catch (const std::system_error& error) {
    throwDiskError(error, stem_ + ".data");
  }
}

void FileSink::requireOpen() const {
  if (!data_) throw std::logic_error("the sink is finished or aborted");
}

void FileSink::add(uint32_t partitionId, std::string_view page) {
  if (partitionId >= instance_.partitionCount) throw std::out_of_range("no such partition");
  const FrameHeader header = headerOf(page);
  const std::lock_guard lock(mutex_);
  requireOpen();
  if (page.empty()) return;
  try {
    data_->write(asBytes(header), page);
  } catch (const std::system_error& error) {
    throwDiskError(error, stem_ + ".data");
  }
  index_.append(partitionId, header);
}

SinkOutput FileSink::finish() {
  const std::lock_guard lock(mutex_);
  requireOpen();
  try {
    std::exchange(data_, nullptr)->finish();
    const std::unique_ptr<ObjectWriter> index = storage_.create(stem_ + ".index");
    index->write(index_.encode(instance_.id));
    index->finish();
  } catch (const std::system_error& error) {
    throwDiskError(error, stem_);
  }
  return index_.summarize();
}

void FileSink::abort() {
  const std::lock_guard lock(mutex_);
  data_.reset();
}

std::optional<ShuffleSlice> ShuffleSlice::find(Storage& storage, const std::string& root, const AttemptId& id,
                                               IndexRange partitions) {
  const std::string stem = root + "/" + shuffleStem(id);
  try {
    const std::unique_ptr<ObjectReader> indexFile = storage.open(stem + ".index");
    if (!indexFile) return std::nullopt;
    std::string bytes(indexFile->info().size, '\0');
    indexFile->readAt(bytes, 0);
    const ShuffleIndex index = ShuffleIndex::decode(bytes, id);
    ShuffleSlice slice{storage.open(stem + ".data"), index.extents(partitions)};
    if (!slice.data) return std::nullopt;
    if (slice.data->info().size != index.dataSize()) throw CorruptData("its data file has the wrong size");
    return slice;
  } catch (const std::exception& error) {
    throw CorruptData(error.what());
  }
}

uint64_t ShuffleSlice::size() const {
  uint64_t total = 0;
  for (const Extent& extent : extents) total += extent.size;
  return total;
}

}  // namespace bobbin
