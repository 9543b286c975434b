#include "engine/scan/text_split.h"

#include <algorithm>
#include <utility>

#include "common/invariant.h"
#include "common/text.h"
#include "common/units.h"

namespace bobbin {
namespace {

/// Calls `visit` with each block of `[begin, end)` and its offset, for as long as it returns true.
template <typename Visit>
void forEachBlock(ObjectReader& file, uint64_t begin, uint64_t end, size_t blockBytes, Visit visit) {
  std::string block;
  for (uint64_t offset = begin; offset < end; offset += block.size()) {
    block.resize(std::min<uint64_t>(blockBytes, end - offset));
    file.readAt(block, offset);
    if (!visit(std::string_view(block), offset)) break;
  }
  file.requireUnchanged();
}

size_t blockBytesFor(const ObjectReader& file) { return isS3Path(file.info().path) ? 32 * kMiB : 256 * kKiB; }

/// A reader treats a blank line or a byte order mark differently at the start of a file.
bool canStartFile(char first) { return first != '\n' && first != '\r' && first != '\xEF'; }

/// Follows the quoting through a file's blocks. A filled line is one that is not blank.
class CsvSplitter {
 public:
  CsvSplitter(uint64_t spacing, CsvSyntax syntax) : spacing_(spacing), syntax_(syntax), wanted_(spacing) {}

  /// False once the quoting has proved irregular.
  bool feed(std::string_view block, uint64_t offset) {
    for (size_t at = 0; at < block.size();) {
      if (place_ == Place::AfterQuote) {
        const char next = block[at];
        if (next != syntax_.quote && next != syntax_.delimiter && next != '\n' && next != '\r') return false;
        place_ = next == syntax_.quote ? Place::Quoted : Place::Plain;
        at += next == syntax_.quote ? 1 : 0;
        continue;
      }
      const size_t quote = syntax_.quote == '\0' ? block.size() : std::min(block.find(syntax_.quote, at), block.size());
      if (place_ == Place::Plain) passPlain(block.substr(at, quote - at), offset + at);
      if (quote == block.size()) break;
      if (place_ == Place::Plain) {
        if (previous_ != syntax_.delimiter && previous_ != '\n') return false;
        pass(syntax_.quote, offset + quote);
      }
      place_ = place_ == Place::Plain ? Place::Quoted : Place::AfterQuote;
      at = quote + 1;
    }
    return true;
  }

  std::vector<RecordStart> starts;

 private:
  enum class Place : uint8_t { Plain, Quoted, AfterQuote };

  void passPlain(std::string_view text, uint64_t offset) {
    // Far from a wanted start only the count of lines matters, and that is much faster to find.
    constexpr uint64_t kLookBehind = 4;
    const uint64_t distance = wanted_ > offset + kLookBehind ? wanted_ - offset - kLookBehind : 0;
    const size_t skipped = filledLines_ > syntax_.leadingLines ? std::min<uint64_t>(distance, text.size()) : 0;
    if (skipped > 0) {
      lines_ += std::count(text.begin(), text.begin() + skipped, '\n');
      previous_ = text[skipped - 1];
      lineIsFilled_ = lastLineWasFilled_ = false;
    }
    for (size_t at = skipped; at < text.size(); ++at) pass(text[at], offset + at);
  }

  void pass(char c, uint64_t offset) {
    if (previous_ == '\n' && offset >= wanted_ && lastLineWasFilled_ && filledLines_ > syntax_.leadingLines &&
        canStartFile(c)) {
      starts.push_back({offset, lines_});
      wanted_ = offset + spacing_;
    }
    previous_ = c;
    if (c == '\n') {
      ++lines_;
      lastLineWasFilled_ = std::exchange(lineIsFilled_, false);
      filledLines_ += lastLineWasFilled_ ? 1 : 0;
    } else if (c != '\r') {
      lineIsFilled_ = true;
    }
  }

  const uint64_t spacing_;
  const CsvSyntax syntax_;
  uint64_t wanted_;
  Place place_ = Place::Plain;
  char previous_ = '\n';
  uint64_t lines_ = 0;
  uint64_t filledLines_ = 0;
  bool lineIsFilled_ = false;
  bool lastLineWasFilled_ = false;
};

}  // namespace

std::vector<RecordStart> splitLines(ObjectReader& file, uint64_t spacing) {
  invariant(spacing > 0, "pieces are at least a byte apart");
  const uint64_t size = file.info().size;
  std::vector<RecordStart> starts;
  for (uint64_t wanted = spacing; wanted < size;) {
    uint64_t found = size;
    forEachBlock(file, wanted - 1, size, 16 * kKiB, [&](std::string_view block, uint64_t offset) {
      const size_t lineFeed = block.find('\n');
      if (lineFeed != std::string_view::npos) found = offset + lineFeed + 1;
      return found == size;
    });
    if (found == size) break;
    starts.push_back({found});
    wanted = found + spacing;
  }
  return starts;
}

std::vector<RecordStart> splitCsv(ObjectReader& file, uint64_t spacing, CsvSyntax syntax) {
  CsvSplitter splitter(spacing, syntax);
  forEachBlock(file, 0, file.info().size, blockBytesFor(file), [&](std::string_view block, uint64_t offset) {
    const size_t mark = offset == 0 && block.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
    return splitter.feed(block.substr(mark), offset + mark);
  });
  return splitter.starts;
}

uint64_t lineOfValue(ObjectReader& file, uint64_t begin, uint64_t number) {
  uint64_t line = 1;
  uint64_t values = 0;
  bool lineHasValue = false;
  forEachBlock(file, 0, file.info().size, blockBytesFor(file), [&](std::string_view block, uint64_t offset) {
    for (const char c : block) {
      const bool isInValue = offset >= begin && std::isspace(static_cast<unsigned char>(c)) == 0;
      if (isInValue && !lineHasValue) {
        lineHasValue = true;
        ++values;
        if (values == number) return false;
      } else if (c == '\n') {
        ++line;
        lineHasValue = false;
      }
      ++offset;
    }
    return true;
  });
  return line;
}

}  // namespace bobbin
