#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/bytes.h"

// A stored result is a page file whose first page lists the columns, and whose other pages hold whole rows of
// cells. A cell is the value as text, so results are rendered by the tasks, in parallel and in the job's time
// zone, and stay readable whatever becomes of DuckDB's formats.
namespace bobbin {

/// How a column goes into JSON. The numbers are stored.
enum class CellKind : uint8_t {
  Text = 0,
  Number = 1,
  Boolean = 2,
  /// Each value takes two cells: its text, then its JSON.
  Nested = 3,
};

struct ResultColumn {
  std::string name;
  std::string type;
  CellKind kind = CellKind::Text;
};

/// A cell is a 32-bit length, this for NULL, and then that many bytes.
constexpr uint32_t kNullCell = UINT32_MAX;

inline void appendCell(std::string& page, std::optional<std::string_view> cell) {
  page += asBytes(cell ? static_cast<uint32_t>(cell->size()) : kNullCell);
  if (cell) page += *cell;
}

inline std::optional<std::string_view> readCell(ByteReader& page) {
  const auto size = page.read<uint32_t>();
  return size == kNullCell ? std::nullopt : std::optional(page.take(size));
}

/// JSON has no NaN or infinity, so they go as strings; and it wants the 0 that DuckDB leaves out of `.5`.
inline void appendJsonNumber(std::string& out, std::string_view text) {
  const bool isNegative = text.starts_with('-');
  if (text.ends_with("nan")) {
    out += "\"NaN\"";
  } else if (text.ends_with("inf")) {
    out += isNegative ? "\"-Infinity\"" : "\"Infinity\"";
  } else {
    const std::string_view digits = text.substr(isNegative ? 1 : 0);
    out.append(isNegative ? "-" : "").append(digits.starts_with('.') ? "0" : "").append(digits);
  }
}

inline std::string encodeColumns(const std::vector<ResultColumn>& columns) {
  std::string page;
  for (const ResultColumn& column : columns) {
    appendCell(page, column.name);
    appendCell(page, column.type);
    page += asBytes(column.kind);
  }
  return page;
}

inline std::vector<ResultColumn> decodeColumns(std::string_view page) {
  std::vector<ResultColumn> columns;
  for (ByteReader reader(page); !reader.rest().empty();) {
    columns.push_back({std::string(readCell(reader).value_or("")), std::string(readCell(reader).value_or("")),
                       reader.read<CellKind>()});
  }
  return columns;
}

}  // namespace bobbin
