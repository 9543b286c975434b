#include "coordinator/frontends/postgres/copy_formats.h"

#include "common/text.h"
#include "protocol/result_format.h"

namespace bobbin::postgres {
namespace {

constexpr std::string_view kControls = "\b\f\n\r\t\v";
constexpr std::string_view kControlLetters = "bfnrtv";
constexpr std::string_view kEndMark = "\\.";

void appendTextField(std::string& out, std::string_view text, char delimiter) {
  for (const char c : text) {
    const size_t control = static_cast<unsigned char>(c) < ' ' ? kControls.find(c) : std::string_view::npos;
    if (control != std::string_view::npos || c == '\\' || c == delimiter) out += '\\';
    out += control == std::string_view::npos ? c : kControlLetters[control];
  }
}

void appendCsvField(std::string& out, std::string_view text, const CopyOptions& options) {
  const auto isSpecial = [&](char c) { return c == options.delimiter || c == options.quote || c == '\n' || c == '\r'; };
  if (!options.quotesAll && text != options.null && text != kEndMark && std::ranges::none_of(text, isSpecial)) {
    out += text;
    return;
  }
  out += options.quote;
  for (const char c : text) out.append(c == options.quote || c == options.escape ? 1 : 0, options.escape).push_back(c);
  out += options.quote;
}

}  // namespace

void appendCopyLine(std::string& out, const std::vector<std::optional<std::string_view>>& cells,
                    const CopyOptions& options) {
  for (const std::optional<std::string_view>& cell : cells) {
    if (!cell) {
      out += options.null;
    } else if (options.format == CopyOptions::Format::Csv) {
      appendCsvField(out, *cell, options);
    } else {
      appendTextField(out, *cell, options.delimiter);
    }
    out += &cell == &cells.back() ? '\n' : options.delimiter;
  }
}

std::string withoutBackslashes(std::string_view text) {
  std::string plain;
  for (size_t at = text.find('\\'); at != std::string_view::npos && at + 1 < text.size(); at = text.find('\\')) {
    plain += text.substr(0, at);
    text.remove_prefix(at + 1);
    const bool isHex = text[0] == 'x';
    const std::string_view digits = isHex ? text.substr(1, 2) : text.substr(0, 3);
    unsigned code = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), code, isHex ? 16 : 8);
    const size_t control = kControlLetters.find(text[0]);
    plain += error == std::errc()                ? static_cast<char>(code)
             : control == std::string_view::npos ? text[0]
                                                 : kControls[control];
    text.remove_prefix(error == std::errc() ? end - text.begin() : 1);
  }
  return plain.append(text);
}

void CopyReader::refuse(std::string_view why) const {
  throw SqlError(state::kBadCopyFormat, "COPY, {} {}: {}",
                 options_.format == CopyOptions::Format::Binary ? "row" : "line", line_, why);
}

void CopyReader::add(std::string_view piece) {
  if (options_.format == CopyOptions::Format::Binary) {
    pending_ += piece;
    if (pending_.size() >= awaited_) readBinaryRows();
  } else {
    for (const char c : piece) addCharacter(c);
  }
  if (std::max(awaited_, pending_.size() + row_.size()) > kLargestRow)
    refuse("a row is over the limit of " + formatBytes(kLargestRow));
}

void CopyReader::finish() {
  if (options_.format == CopyOptions::Format::Binary) {
    if (!pending_.empty() || !hasBegun_) refuse("the data ends in the middle of a row");
    return;
  }
  if (isInQuotes_ && !(followsEscape_ && options_.escape == options_.quote)) refuse("a quoted field has no end");
  if (fields_ > 0 || wasQuoted_ || !pending_.empty()) endRow();
}

bool CopyReader::takesAsText(char c) {
  const bool followsEscape = std::exchange(followsEscape_, false);
  if (options_.format == CopyOptions::Format::Text) {
    followsEscape_ = c == '\\' && !followsEscape;
    if (followsEscape) pending_ += c;
    return followsEscape;
  }
  if (followsEscape && c != options_.quote && c != options_.escape) {
    // It was the closing quote, or only a character.
    isInQuotes_ = options_.escape != options_.quote;
    if (isInQuotes_) pending_ += options_.escape;
  } else if (followsEscape) {
    pending_ += c;
    return true;
  }
  if (isInQuotes_ && c == options_.escape) {
    followsEscape_ = true;
  } else if (c == options_.quote) {
    isInQuotes_ = !isInQuotes_;
    wasQuoted_ = true;
  } else if (isInQuotes_) {
    pending_ += c;
  } else {
    return false;
  }
  return true;
}

void CopyReader::addCharacter(char c) {
  if (std::exchange(followsReturn_, false) && c == '\n') return;
  if (hasEnded_ && c != '\n' && c != '\r') refuse("there is data after the line \\. that marks its end");
  if (hasEnded_ || takesAsText(c)) return;
  if (c == '\n' || c == '\r') {
    followsReturn_ = c == '\r';
    return endRow();
  }
  if (c == options_.delimiter) return endField();
  pending_ += c;
  if (!hasBegun_ && pending_ == kByteOrderMark) pending_.clear();
}

void CopyReader::endField() {
  hasBegun_ = true;
  if (++fields_ > columns_ && !skipsRow_) refuse(fmt::format("it has more fields than the {} columns", columns_));
  if (!wasQuoted_ && pending_ == options_.null) {
    appendCell(row_, std::nullopt);
  } else {
    appendCell(row_, options_.format == CopyOptions::Format::Text ? withoutBackslashes(pending_) : pending_);
  }
  pending_.clear();
  wasQuoted_ = false;
}

void CopyReader::endRow() {
  hasEnded_ = fields_ == 0 && !wasQuoted_ && pending_ == kEndMark;
  endField();
  if (!std::exchange(skipsRow_, false) && !hasEnded_) {
    if (fields_ < columns_) refuse(fmt::format("it has {} field(s) for {} columns", fields_, columns_));
    cells_ += row_;
  }
  row_.clear();
  fields_ = 0;
  ++line_;
}

void CopyReader::readBinaryRows() {
  ByteReader in(pending_);
  size_t whole = 0;
  const auto has = [&](size_t bytes) {
    awaited_ = pending_.size() - in.rest().size() - whole + bytes;
    return in.rest().size() >= bytes;
  };
  const auto readRow = [&] {
    if (!has(sizeof(int16_t))) return false;
    if (hasEnded_) refuse("there is data after the trailer");
    const int count = in.readBigEndian<int16_t>();
    hasEnded_ = count == -1;
    if (!hasEnded_ && !std::cmp_equal(count, columns_))
      refuse(fmt::format("it has {} field(s) for {} columns", count, columns_));
    row_.clear();
    for (int field = 0; field < count; ++field) {
      if (!has(sizeof(uint32_t))) return false;
      const auto size = in.readBigEndian<uint32_t>();
      if (size != kNullCell && !has(size)) return false;
      appendCell(row_, size == kNullCell ? std::nullopt : std::optional(in.take(size)));
    }
    cells_ += std::exchange(row_, {});
    ++line_;
    return true;
  };
  if (!hasBegun_) {
    if (!has(kBinaryCopyHeader.size())) return;
    if (in.take(kBinaryCopyHeader.size()) != kBinaryCopyHeader)
      refuse("the data does not begin as PostgreSQL's binary format does");
    hasBegun_ = true;
  }
  do {
    whole = pending_.size() - in.rest().size();
  } while (readRow());
  pending_.erase(0, whole);
  row_.clear();
}

}  // namespace bobbin::postgres
