#include "planner/result_parquet.h"

#include <fmt/format.h>

#include "common/frame.h"
#include "common/text.h"
#include "common/units.h"
#include "engine/engine.h"
#include "engine/files/parquet_values.h"
#include "engine/row_function.h"
#include "planner/script.h"
#include "planner/sql_text.h"
#include "protocol/result_format.h"

namespace bobbin {
namespace {

/// Text does not say which member of a union a value is.
bool needsJson(const ResultColumn& column) {
  return column.type.find("UNION(") != string::npos || column.type.find("VARIANT") != string::npos;
}

/// DuckDB's text drops the seconds of an offset. Only the local mean times of old have any, and odd minutes with them.
void requireExactOffsets(const ResultColumn& column, std::string_view text) {
  if (column.type.find("TIMESTAMP WITH TIME ZONE") == string::npos) return;
  for (size_t sign = text.find_first_of("+-"); sign != std::string_view::npos;
       sign = text.find_first_of("+-", sign + 1)) {
    const std::string_view offset = text.substr(sign, 6);
    if (offset.size() < 6 || offset[3] != ':' || toInteger<int>(offset.substr(4)).value_or(0) % 15 == 0) continue;
    throw duckdb::InvalidInputException(
        "the column %s has a time from before its zone had a standard offset, which the stored "
        "result does not hold to the second; begin the script with SET TimeZone = 'UTC'",
        column.name);
  }
}

std::function<bool(vector<Value>&)> readStoredRows(const fs::path& path, const std::vector<ResultColumn>& columns) {
  const auto file = std::make_shared<PageFileReader>(path);
  const auto page = std::make_shared<std::optional<Page>>(file->next());
  return [=, cells = ByteReader("")](vector<Value>& row) mutable {
    while (cells.rest().empty()) {
      if (*page) *page = file->next();
      if (!*page) return false;
      cells = ByteReader((*page)->view());
    }
    for (size_t index = 0; index < columns.size(); ++index) {
      const std::optional<std::string_view> text = readCell(cells);
      const std::optional<std::string_view> json =
          columns[index].kind == CellKind::Nested ? readCell(cells) : std::nullopt;
      if (text) requireExactOffsets(columns[index], *text);
      row[index] =
          text ? Value(string(json && needsJson(columns[index]) ? *json : *text)) : Value(LogicalType::VARCHAR);
    }
    return true;
  };
}

}  // namespace

void convertResultToParquet(const fs::path& pages, const fs::path& target) {
  const std::vector<ResultColumn> columns = decodeColumns(PageFileReader(pages).next().value().view());
  const vector<string> names = numberedNames(columns.size());
  std::vector<string> values;
  for (const ResultColumn& column : columns) {
    values.push_back(fmt::format("{}{}::{} AS {}", names[values.size()], needsJson(column) ? "::JSON" : "", column.type,
                                 quotedName(column.name)));
  }
  duckdb::DuckDB database(nullptr);
  registerExactParquetValues(*database.instance);
  duckdb::Connection connection(database);
  registerRowFunction(*connection.context, "stored_rows", [&] {
    return RowSource{names, vector<LogicalType>(names.size(), LogicalType::VARCHAR),
                     [&] { return readStoredRows(pages, columns); }};
  });
  const auto result = connection.Query(
      parseOwnSql(fmt::format("COPY (SELECT {} FROM stored_rows()) TO {} (FORMAT parquet, USE_TMP_FILE false)",
                              join(values, ", "), quotedText(target))));
  if (result->HasError()) throw Error(ErrorKind::User, "cannot write the result as Parquet: " + result->GetError());
}

}  // namespace bobbin
