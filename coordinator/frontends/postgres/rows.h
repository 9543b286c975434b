#pragma once

#include "coordinator/frontends/postgres/messages.h"
#include "coordinator/service/connection.h"

namespace bobbin::postgres {

/// A finished query's rows, read a page at a time. For one thread.
class Rows {
 public:
  /// `hasBothFormats` is for those that were asked for as `CellFormat::Both`.
  Rows(StatementResult result, bool hasBothFormats)
      : pages_(std::move(result.reply.pages)), file_(std::move(result.file)), hasBothFormats_(hasBothFormats) {
    rewind();
  }

  /// The next row's DataRow message, which lasts until the next call. Rows that have both formats come in `formats`.
  std::optional<std::string_view> next(const std::vector<CellFormat>& formats = {});
  /// As a cursor counts: 0 before the first row, and one more than their number after the last.
  int64_t position() const { return position_; }
  bool isPastEnd() const { return isPastEnd_; }
  bool hasBothFormats() const { return hasBothFormats_; }
  /// Stops after the last row.
  void moveTo(int64_t position);

  static std::string_view bodyOf(std::string_view row) { return row.substr(1 + sizeof(uint32_t)); }
  static std::vector<std::optional<std::string_view>> cellsOf(std::string_view row);

 private:
  void rewind();
  bool turnPage();

  std::vector<std::string> pages_;
  size_t nextPage_ = 0;
  std::optional<PageFileReader> file_;
  std::optional<Page> page_;
  std::string_view unread_;
  int64_t position_ = 0;
  bool isPastEnd_ = false;
  const bool hasBothFormats_;
  std::string chosen_;
};

}  // namespace bobbin::postgres
