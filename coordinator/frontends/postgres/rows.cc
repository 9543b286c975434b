#include "coordinator/frontends/postgres/rows.h"

namespace bobbin::postgres {

void Rows::rewind() {
  nextPage_ = 0;
  unread_ = {};
  position_ = 0;
  isPastEnd_ = false;
  if (!file_) return;
  file_->rewind();
  // The first page lists the columns.
  file_->next();
}

bool Rows::turnPage() {
  if (file_) page_ = file_->next();
  unread_ = page_ ? page_->view() : nextPage_ < pages_.size() ? pages_[nextPage_++] : std::string_view();
  return !unread_.empty();
}

std::optional<std::string_view> Rows::next(const std::vector<CellFormat>& formats) {
  if (isPastEnd_) return std::nullopt;
  ++position_;
  isPastEnd_ = unread_.empty() && !turnPage();
  if (isPastEnd_) return std::nullopt;
  const std::string_view row = ByteReader(unread_).take(1 + ByteReader(unread_.substr(1)).readBigEndian<uint32_t>());
  unread_.remove_prefix(row.size());
  if (!hasBothFormats_) return row;

  const auto cells = cellsOf(row);
  chosen_ = "D";
  appendSized(chosen_, sizeof(uint32_t), [&] {
    appendBigEndian<uint16_t>(chosen_, cells.size() / 2);
    for (size_t column = 0; column < cells.size() / 2; ++column) {
      const auto& cell = cells[(2 * column) + (formatAt(formats, column) == CellFormat::Binary ? 1 : 0)];
      appendBigEndian<uint32_t>(chosen_, cell ? cell->size() : UINT32_MAX);
      chosen_ += cell.value_or("");
    }
  });
  return chosen_;
}

void Rows::moveTo(int64_t position) {
  if (position < position_) rewind();
  while (position_ < position && next()) {
  }
}

std::vector<std::optional<std::string_view>> Rows::cellsOf(std::string_view row) {
  MessageReader in(bodyOf(row));
  std::vector<std::optional<std::string_view>> cells(in.readBigEndian<uint16_t>());
  for (auto& cell : cells) cell = in.cell();
  return cells;
}

}  // namespace bobbin::postgres
