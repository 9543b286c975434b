#include "coordinator/frontends/rest/result_renderer.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/frame.h"
#include "common/text.h"
#include "common/units.h"
#include "protocol/result_format.h"

namespace bobbin {
namespace {

struct Cell {
  std::optional<std::string_view> text;
  std::string_view json;
};
using Row = std::vector<Cell>;

/// CSV and JSON need distinct names. DuckDB's way makes a second `a` into `a_1`.
std::vector<std::string> distinctNames(const std::vector<ResultColumn>& columns) {
  std::set<std::string> taken;
  std::vector<std::string> names;
  for (const ResultColumn& column : columns) {
    std::string name = column.name;
    for (int suffix = 1; !taken.insert(toLower(name)).second; ++suffix)
      name = fmt::format("{}_{}", column.name, suffix);
    names.push_back(name);
  }
  return names;
}

void appendCsv(std::string& out, std::string_view text) {
  const auto needsQuotes = [](char c) { return c == ',' || c == '"' || c == '\r' || c == '\n' || c == '#'; };
  if (!text.empty() && std::ranges::none_of(text, needsQuotes)) {
    out += text;
    return;
  }
  out += '"';
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  out += '"';
}

void appendJson(std::string& out, const Cell& cell, CellKind kind) {
  if (!cell.text) {
    out += "null";
  } else if (kind == CellKind::Text) {
    appendJsonString(out, *cell.text);
  } else if (kind == CellKind::Number) {
    appendJsonNumber(out, *cell.text);
  } else {
    out += kind == CellKind::Nested ? cell.json : *cell.text;
  }
}

class Renderer {
 public:
  Renderer(const fs::path& file, uint64_t maxRows, const std::function<void(std::string_view)>& write)
      : file_(file), maxRows_(maxRows), write_(write) {
    const std::optional<Page> header = file_.next();
    if (!header) throw CorruptData("the result has no header");
    columns_ = decodeColumns(header->view());
  }

  void render(ResultFormat format) {
    switch (format) {
      case ResultFormat::Table:
        table();
        break;
      case ResultFormat::Csv:
        csv();
        break;
      case ResultFormat::Json:
        out_ += '[';
        out_ += objects("\n  ", ",\n  ") > 0 ? "\n]\n" : "]\n";
        break;
      case ResultFormat::JsonLines:
        out_ += objects("", "\n") > 0 ? "\n" : "";
        break;
      case ResultFormat::Pages:
        break;
    }
    write_(out_);
  }

 private:
  template <typename Visit>
  uint64_t forEachRow(Visit visit) {
    file_.rewind();
    file_.next();
    uint64_t count = 0;
    Row row(columns_.size());
    while (const std::optional<Page> page = file_.next()) {
      for (ByteReader reader(page->view()); !reader.rest().empty(); ++count) {
        if (count == maxRows_) return count;
        for (size_t index = 0; index < row.size(); ++index) {
          row[index].text = readCell(reader);
          if (columns_[index].kind == CellKind::Nested) row[index].json = readCell(reader).value_or("null");
        }
        visit(row);
        if (out_.size() < 256 * kKiB) continue;
        write_(out_);
        out_.clear();
      }
    }
    return count;
  }

  void csv() {
    const auto line = [&](const Row& row) {
      for (const Cell& cell : row) {
        if (cell.text) appendCsv(out_, *cell.text);
        out_ += &cell == &row.back() ? '\n' : ',';
      }
    };
    const std::vector<std::string> names = distinctNames(columns_);
    Row header;
    for (const std::string& name : names) header.push_back({name});
    line(header);
    forEachRow(line);
  }

  uint64_t objects(std::string_view beforeFirst, std::string_view between) {
    std::vector<std::string> keys;
    for (const std::string& name : distinctNames(columns_)) {
      std::string key = keys.empty() ? "{" : ",";
      appendJsonString(key, name);
      keys.push_back(key + ':');
    }
    return forEachRow([&](const Row& row) {
      out_ += std::exchange(beforeFirst, between);
      for (size_t index = 0; index < row.size(); ++index)
        appendJson(out_ += keys[index], row[index], columns_[index].kind);
      out_ += '}';
    });
  }

  void table() {
    // One long value must not pad every other row.
    constexpr size_t kMaxPadding = 120;
    const auto shown = [](const Cell& cell) { return escapeControls(cell.text.value_or("NULL")); };
    std::vector<size_t> widths(columns_.size());
    const auto measure = [&](const Row& row) {
      for (size_t index = 0; index < row.size(); ++index) {
        widths[index] = std::max(widths[index], std::min(displayWidth(shown(row[index])), kMaxPadding));
      }
    };
    const auto line = [&](const Row& row) {
      for (size_t index = 0; index < row.size(); ++index) {
        const char* layout = columns_[index].kind == CellKind::Number ? "│ {:>{}} " : "│ {:<{}} ";
        out_ += fmt::format(fmt::runtime(layout), shown(row[index]), widths[index]);
      }
      out_ += "│\n";
    };
    const auto rule = [&](std::string_view left, std::string_view middle, std::string_view right) {
      for (const size_t width : widths) out_ += fmt::format("{}{:─<{}}", std::exchange(left, middle), "", width + 2);
      out_ += right;
    };
    Row header;
    for (const ResultColumn& column : columns_) header.push_back({column.name});
    measure(header);
    forEachRow(measure);
    rule("┌", "┬", "┐\n");
    line(header);
    rule("├", "┼", "┤\n");
    const uint64_t rows = forEachRow(line);
    rule("└", "┴", "┘\n");
    out_ += fmt::format("{} row{}\n", rows, rows == 1 ? "" : "s");
  }

  PageFileReader file_;
  const uint64_t maxRows_;
  const std::function<void(std::string_view)>& write_;
  std::vector<ResultColumn> columns_;
  std::string out_;
};

}  // namespace

std::optional<ResultFormat> parseResultFormat(std::string_view name) {
  if (name == "table") return ResultFormat::Table;
  if (name == "csv") return ResultFormat::Csv;
  if (name == "json") return ResultFormat::Json;
  if (name == "jsonl") return ResultFormat::JsonLines;
  if (name == "pages") return ResultFormat::Pages;
  return std::nullopt;
}

const char* contentTypeOf(ResultFormat format) {
  switch (format) {
    case ResultFormat::Csv:
      return "text/csv; charset=utf-8";
    case ResultFormat::Json:
      return "application/json";
    case ResultFormat::JsonLines:
      return "application/jsonl";
    case ResultFormat::Pages:
      return "application/octet-stream";
    case ResultFormat::Table:
      break;
  }
  return "text/plain; charset=utf-8";
}

void renderResult(const fs::path& file, ResultFormat format, uint64_t maxRows,
                  const std::function<void(std::string_view)>& write) {
  Renderer(file, maxRows, write).render(format);
}

}  // namespace bobbin
