#include "engine/scan/csv_diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <regex>
#include <set>

#include "common/text.h"

namespace bobbin {
namespace {

using Findings = std::vector<std::string>;

struct Line {
  size_t number = 0;
  std::vector<std::string> fields{""};
  bool endsWithReturn = false;

  size_t filled() const {
    return std::ranges::count_if(fields, [](const std::string& field) { return !trim(field).empty(); });
  }
};

std::vector<Line> parse(std::string_view text, char delimiter, bool isWholeFile) {
  std::vector<Line> lines{{1}};
  size_t number = 1;
  bool quoted = false;
  for (const char c : text) {
    Line& line = lines.back();
    number += c == '\n' ? 1 : 0;
    if (c == '"') {
      quoted = !quoted;
    } else if (quoted || (c != delimiter && c != '\n' && c != '\r')) {
      line.fields.back() += c;
    } else if (c == delimiter) {
      line.fields.emplace_back();
    } else if (c == '\r') {
      line.endsWithReturn = true;
    } else {
      lines.push_back({number});
    }
  }
  if (!isWholeFile || text.ends_with('\n')) {
    lines.pop_back();
  } else if (lines.size() > 1) {
    lines.back().endsWithReturn = lines.front().endsWithReturn;
  }
  return lines;
}

/// The most common number of fields, and how many lines have it.
std::pair<size_t, size_t> usualWidth(const std::vector<Line>& lines) {
  std::map<size_t, size_t> counts;
  for (const Line& line : lines) ++counts[line.fields.size()];
  std::pair<size_t, size_t> usual{1, 0};
  for (const auto& [width, count] : counts) usual = count >= usual.second ? std::pair(width, count) : usual;
  return usual;
}

std::vector<Line> parseWithBestDelimiter(std::string_view text, bool isWholeFile) {
  std::vector<Line> best;
  std::pair<size_t, size_t> bestScore;
  for (const char delimiter : {',', ';', '\t', '|'}) {
    std::vector<Line> lines = parse(text, delimiter, isWholeFile);
    const auto [width, count] = usualWidth(lines);
    const std::pair score(width > 1 ? count : 0, width);
    if (score <= bestScore) continue;
    bestScore = score;
    best = std::move(lines);
  }
  return best;
}

void examineColumn(const std::string& name, const std::vector<const Line*>& rows, size_t column, Findings& findings) {
  constexpr size_t kLongestNumber = 40;
  static const std::regex kPlain(R"([-+]?\d+(\.\d+)?|\d{4}-\d\d-\d\d.*)");
  static const std::regex kThousands(R"([-+]?\d{1,3}(,\d{3})+(\.\d+)?)");
  static const std::regex kDecimalComma(R"([-+]?(\d+|\d{1,3}(\.\d{3})+),\d+)");
  static const std::set<std::string> kMissing = {"n/a", "na", "#n/a", "null", "none",    "nil",
                                                 "-",   "--", "?",    "\\n",  "missing", "unknown"};
  std::map<std::string_view, std::pair<std::string, size_t>> examples;
  for (const Line* row : rows) {
    const std::string value(trim(row->fields[column]));
    if (value.empty()) continue;
    if (value.size() > kLongestNumber) return;
    const char* kind = std::regex_match(value, kPlain)          ? "plain"
                       : std::regex_match(value, kThousands)    ? "thousands"
                       : std::regex_match(value, kDecimalComma) ? "comma"
                       : kMissing.contains(toLower(value))      ? "missing"
                                                                : nullptr;
    if (!kind) return;
    examples.try_emplace(kind, value, row->number);
  }
  const auto report = [&](std::string_view kind, std::string_view what, const std::string& option) {
    const auto& [value, line] = examples.at(kind);
    findings.push_back(fmt::format("column {} has {} ('{}' on line {}), so it is read as text: use {}", name, what,
                                   value, line, option));
  };
  if (examples.contains("comma")) {
    report("comma", "decimal commas", "decimal_separator=','");
  } else if (examples.contains("thousands")) {
    report("thousands", "thousands separators", fmt::format("thousands=',', types={{'{}': 'DOUBLE'}}", name));
  }
  if (examples.contains("missing") && examples.size() > 1) {
    report("missing", "a mark for missing values", fmt::format("nullstr=['{}', '']", examples.at("missing").first));
  }
}

}  // namespace

Findings diagnoseCsv(std::string_view start, bool isWholeFile) {
  if (trim(start).empty())
    return {
        "the file is empty, so it has no header: declare its columns with columns={'name': 'TYPE', ...}, "
        "auto_detect=false"};
  const std::vector<Line> lines = parseWithBestDelimiter(start, isWholeFile);
  const size_t width = usualWidth(lines).first;
  const auto header = std::ranges::find_if(
      lines, [&](const Line& line) { return line.fields.size() == width && 2 * line.filled() > width; });
  if (header == lines.end()) return {};

  Findings findings;
  if (header->number > 1) {
    findings.push_back(
        fmt::format("a title takes the {0} line(s) above the header: use skip={0}, header=true", header->number - 1));
  }
  const auto other = std::ranges::find(lines, !lines.front().endsWithReturn, &Line::endsWithReturn);
  if (other != lines.end()) {
    findings.push_back(
        fmt::format("it has mixed line endings, CRLF and LF, from line {}: use strict_mode=false", other->number));
  }
  std::vector<const Line*> rows;
  const Line* odd = nullptr;
  for (auto line = header + 1; line != lines.end(); ++line) {
    if (line->fields.size() == width) {
      rows.push_back(&*line);
    } else if (!odd && line->fields != std::vector<std::string>{""}) {
      odd = &*line;
    }
  }
  if (odd && odd->filled() == 0) {
    findings.push_back(fmt::format("line {} is blank but for spaces: use ignore_errors=true", odd->number));
  } else if (odd) {
    findings.push_back(fmt::format("line {} has {} fields, not {}: use {}", odd->number, odd->fields.size(), width,
                                   odd->fields.size() < width ? "null_padding=true" : "ignore_errors=true"));
  }
  if (rows.empty() && !odd && isWholeFile) {
    findings.emplace_back(
        "it has only a header and no rows, so every column is read as text: use types={'name': 'TYPE', ...}");
  }
  for (size_t column = 0; column < width; ++column) examineColumn(header->fields[column], rows, column, findings);
  return findings;
}

}  // namespace bobbin
