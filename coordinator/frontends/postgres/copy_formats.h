#pragma once

#include <utility>

#include "coordinator/frontends/postgres/messages.h"

// The text, CSV and binary formats of COPY ... TO STDOUT and FROM STDIN.
namespace bobbin::postgres {

struct CopyOptions {
  enum class Format : uint8_t { Text, Csv, Binary };

  Format format = Format::Text;
  bool hasHeader = false;
  char delimiter = '\t';
  std::string null = "\\N";
  char quote = '"';
  char escape = '"';
  bool quotesAll = false;

  CellFormat cellFormat() const { return format == Format::Binary ? CellFormat::Binary : CellFormat::Text; }
};

/// With no flags and no extension.
constexpr std::string_view kBinaryCopyHeader("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19);
constexpr std::string_view kBinaryCopyTrailer = "\377\377";

/// Appends one line, with its end.
void appendCopyLine(std::string& out, const std::vector<std::optional<std::string_view>>& cells,
                    const CopyOptions& options);
/// Undoes the backslashes of the text format, which are also those of an E'...' string.
std::string withoutBackslashes(std::string_view text);

/// Cuts what a client sends, in pieces of any size, into cells as `ClientUpload` has them. Bad data throws a SqlError
/// that names its line.
class CopyReader {
 public:
  static constexpr size_t kLargestRow = 64 * kMiB;

  CopyReader(CopyOptions options, size_t columns)
      : options_(std::move(options)), columns_(columns), skipsRow_(options_.hasHeader) {}

  void add(std::string_view piece);
  void finish();

  /// Of whole rows.
  size_t bytesReady() const { return cells_.size(); }
  std::string takeCells() { return std::exchange(cells_, {}); }

 private:
  void addCharacter(char c);
  /// False if it is not in quotes or escaped, and so may end a field.
  bool takesAsText(char c);
  void endField();
  void endRow();
  void readBinaryRows();
  [[noreturn]] void refuse(std::string_view why) const;

  const CopyOptions options_;
  const size_t columns_;
  std::string cells_;
  uint64_t line_ = 1;
  bool skipsRow_;
  bool hasBegun_ = false;
  bool hasEnded_ = false;

  /// What has come of a binary row, or of a text field.
  std::string pending_;
  /// Binary: there is no use in looking again until it has this many bytes.
  size_t awaited_ = 0;
  std::string row_;
  size_t fields_ = 0;
  bool isInQuotes_ = false;
  bool wasQuoted_ = false;
  bool followsEscape_ = false;
  bool followsReturn_ = false;
};

}  // namespace bobbin::postgres
