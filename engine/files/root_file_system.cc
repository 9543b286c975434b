#include "engine/files/root_file_system.h"

#include "common/units.h"
#include "duckdb/common/file_opener.hpp"
#include "duckdb/main/config.hpp"
#include "engine/files/compression.h"
#include "engine/lenient_reading.h"

namespace bobbin {

using duckdb::FileCompressionType;
using duckdb::FileHandle;

namespace {

class DecompressedFile : public FileHandle {
 public:
  DecompressedFile(duckdb::FileSystem& system, unique_ptr<FileHandle> source, Compression compression)
      : FileHandle(system, source->path, source->flags), source_(std::move(source)), compression_(compression) {
    rewind();
  }

  void Close() override {}
  idx_t GetProgress() override { return source_->SeekPosition(); }
  /// The readers ask only to learn whether it is compressed.
  FileCompressionType GetFileCompressionType() override { return FileCompressionType::GZIP; }

  FileHandle& source() { return *source_; }

  void rewind() {
    source_->Reset();
    decoder_ = Decoder::make(compression_);
    unread_ = {};
    isBetweenStreams_ = false;
  }

  /// Fills `output` unless the file ends first.
  size_t read(std::span<char> output) {
    std::span<char> room = output;
    while (!room.empty()) {
      if (unread_.empty()) unread_ = std::span(buffer_).first(source_->Read(buffer_.data(), buffer_.size()));
      if (isBetweenStreams_ && unread_.empty()) break;
      if (isBetweenStreams_ && unread_[0] == '\0') {
        // Archivers pad with zeros, which begin no stream.
        unread_ = unread_.subspan(1);
        continue;
      }
      const size_t before = unread_.size() + room.size();
      try {
        isBetweenStreams_ = decoder_->decode(unread_, room);
      } catch (const std::runtime_error& error) {
        throwDamaged(error.what());
      }
      if (!isBetweenStreams_ && unread_.size() + room.size() == before) throwDamaged("it is cut short");
    }
    return output.size() - room.size();
  }

 private:
  [[noreturn]] void throwDamaged(const char* cause) const {
    throw duckdb::IOException("The compressed file \"%s\" is damaged: %s", path, cause);
  }

  const unique_ptr<FileHandle> source_;
  const Compression compression_;
  std::unique_ptr<Decoder> decoder_;
  std::vector<char> buffer_ =
      std::vector<char>(std::min<idx_t>(source_->GetFileSize(), source_->OnDiskFile() ? 256 * kKiB : 4 * kMiB));
  std::span<const char> unread_;
  bool isBetweenStreams_ = false;
};

class Decompressor : public duckdb::FileSystem {
 public:
  int64_t Read(FileHandle& handle, void* buffer, int64_t size) override {
    const size_t count = std::min<size_t>(size, UINT32_MAX);
    return static_cast<int64_t>(handle.Cast<DecompressedFile>().read({static_cast<char*>(buffer), count}));
  }
  using FileSystem::Read;

  void Reset(FileHandle& handle) override { handle.Cast<DecompressedFile>().rewind(); }
  int64_t GetFileSize(FileHandle& handle) override {
    return static_cast<int64_t>(handle.Cast<DecompressedFile>().source().GetFileSize());
  }
  bool OnDiskFile(FileHandle& handle) override { return handle.Cast<DecompressedFile>().source().OnDiskFile(); }
  bool CanSeek() override { return false; }
  string GetName() const override { return "Decompressor"; }
};

Compression chooseCompression(const string& path, FileCompressionType option) {
  if (option == FileCompressionType::AUTO_DETECT) return compressionOf(path);
  if (option == FileCompressionType::GZIP) return Compression::Gzip;
  return option == FileCompressionType::ZSTD ? Compression::Zstd : Compression::None;
}

}  // namespace

RootFileSystem::RootFileSystem(unique_ptr<duckdb::FileSystem> spill, unique_ptr<JobFileSystem> files)
    : VirtualFileSystem(std::move(spill)), files_(*files), decompressor_(make_uniq<Decompressor>()) {
  VirtualFileSystem::RegisterSubSystem(std::move(files));
}

JobFileSystem& RootFileSystem::filesOf(ClientContext& context) {
  return dynamic_cast<RootFileSystem&>(*duckdb::DBConfig::GetConfig(context).file_system).files_;
}

unique_ptr<FileHandle> RootFileSystem::OpenFileExtended(const duckdb::OpenFileInfo& file, duckdb::FileOpenFlags flags,
                                                        optional_ptr<duckdb::FileOpener> opener) {
  const Compression compression = chooseCompression(file.path, flags.Compression());
  if (compression == Compression::None) return VirtualFileSystem::OpenFileExtended(file, flags, opener);
  if (flags.OpenForWriting() && compression == Compression::Bzip2)
    throw duckdb::InvalidInputException("bzip2 can be read but not written: end the file's name in .gz or .zst");
  const optional_ptr<ClientContext> context = duckdb::FileOpener::TryGetClientContext(opener);
  if (flags.OpenForWriting() || (compression != Compression::Bzip2 && context && isLenient(*context))) {
    flags.SetCompression(compression == Compression::Gzip ? FileCompressionType::GZIP : FileCompressionType::ZSTD);
    return VirtualFileSystem::OpenFileExtended(file, flags, opener);
  }
  flags.SetCompression(FileCompressionType::UNCOMPRESSED);
  unique_ptr<FileHandle> source = VirtualFileSystem::OpenFileExtended(file, flags, opener);
  if (!source) return nullptr;
  return make_uniq<DecompressedFile>(*decompressor_, std::move(source), compression);
}

}  // namespace bobbin
