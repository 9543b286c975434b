#include "common/frame.h"

#include <fcntl.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

#include "common/bytes.h"
#include "common/error.h"

namespace bobbin {
namespace {

/// The last character is the format's version.
constexpr std::string_view kPageFileMark = "BOBBINP1";

void writeFrame(const Fd& file, std::string_view page) {
  writeAll(file.get(), asBytes(headerOf(page)));
  writeAll(file.get(), page);
}

}  // namespace

uint64_t checksum(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

FrameHeader headerOf(std::string_view page) {
  if (page.size() > kMaxPageBytes) throw Error(ErrorKind::User, "a batch of rows is larger than the limit of 2 GiB");
  const auto size = static_cast<uint32_t>(page.size());
  return {size, ~size, checksum(page)};
}

Page readFrame(const ReadExactly& read, uint64_t limit) {
  FrameHeader header;
  if (limit < sizeof header) throw CorruptData("a page is cut short");
  read({reinterpret_cast<char*>(&header), sizeof header});
  if (header.size != ~header.sizeComplement || header.size > kMaxPageBytes || header.size > limit - sizeof header) {
    throw CorruptData("a page has a damaged length");
  }
  Page page(header.size);
  read(page.span());
  if (checksum(page.view()) != header.checksum) throw CorruptData("a page fails its checksum");
  return page;
}

PageFileWriter::PageFileWriter(const fs::path& path) : file_(openFile(path, O_WRONLY | O_CREAT | O_TRUNC)) {
  writeAll(file_.get(), kPageFileMark);
}

void PageFileWriter::add(std::string_view page) {
  if (!page.empty()) writeFrame(file_, page);
}

void PageFileWriter::finish() { writeFrame(file_, {}); }

PageFileReader::PageFileReader(const fs::path& path) : file_(openFile(path, O_RDONLY)), size_(fileSize(file_)) {
  std::string mark(kPageFileMark.size(), '\0');
  readAt(file_, mark, 0);
  if (mark != kPageFileMark) throw CorruptData("the file is damaged, or of a newer version of Bobbin");
  rewind();
}

void PageFileReader::rewind() { offset_ = kPageFileMark.size(); }

std::optional<Page> PageFileReader::next() {
  const auto read = [&](std::span<char> buffer) {
    if (readAt(file_, buffer, offset_) != buffer.size()) throw CorruptData("a page is cut short");
    offset_ += buffer.size();
  };
  Page page = readFrame(read, size_ - offset_);
  if (page.view().empty()) return std::nullopt;
  return page;
}

}  // namespace bobbin
