#include "engine/scan/csv_diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/text.h"

namespace bobbin {
namespace {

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

}  // namespace

std::vector<Untidiness> diagnoseCsv(std::string_view start, bool isWholeFile) {
  std::vector<Untidiness> findings;
  const auto found = [&](const std::string& text) { findings.push_back({text + " in read_csv"}); };
  if (start.find('\0') < 2 || start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    found("the text is in UTF-16: save it as UTF-8, or use encoding='utf-16'");
    return findings;
  }
  if (trim(start).empty()) {
    found(
        "the file is empty, so it has no header: declare its columns with columns={'name': 'TYPE', ...}, "
        "auto_detect=false");
  }
  if (start.starts_with("```")) return {{"a Markdown fence (```) surrounds the table: remove those lines"}};
  const std::vector<Line> lines = parseWithBestDelimiter(start, isWholeFile);
  const size_t width = usualWidth(lines).first;
  const auto header = std::ranges::find_if(
      lines, [&](const Line& line) { return line.fields.size() == width && 2 * line.filled() > width; });
  if (header == lines.end()) return findings;

  if (header->number > 1)
    found(fmt::format("a title takes the {0} line(s) above the header: use skip={0}, header=true", header->number - 1));
  const auto other = std::ranges::find(lines, !lines.front().endsWithReturn, &Line::endsWithReturn);
  if (other != lines.end())
    found(fmt::format("it has mixed line endings, CRLF and LF, from line {}: use strict_mode=false", other->number));

  const auto foundInRows = [&](const std::string& text) { findings.push_back({.text = text, .changesRows = true}); };
  const auto isPadded = [](const std::string& field) { return field.starts_with(' '); };
  if (width > 1 && std::all_of(header->fields.begin() + 1, header->fields.end(), isPadded))
    foundInRows("a space follows each separator, and stays in text values: remove it with trim()");
  const auto blank = std::find_if(header, lines.end(), [&](const Line& line) {
    return width > 1 && line.fields.size() == width && line.filled() == 0;
  });
  if (blank != lines.end()) {
    foundInRows(fmt::format("line {} has only separators, and counts as a row: if it is none, leave it out with WHERE",
                            blank->number));
  }

  std::vector<std::vector<SampledCell>> columns(width);
  const Line* odd = nullptr;
  for (auto line = header + 1; line != lines.end(); ++line) {
    if (line->fields.size() == width) {
      for (size_t column = 0; column < width; ++column) columns[column].push_back({line->fields[column], line->number});
    } else if (!odd && line->fields != std::vector<std::string>{""}) {
      odd = &*line;
    }
  }
  if (odd && odd->filled() == 0) {
    found(fmt::format("line {} is blank but for spaces: use ignore_errors=true", odd->number));
  } else if (odd) {
    found(fmt::format("line {} has {} fields, not {}: use {}", odd->number, odd->fields.size(), width,
                      odd->fields.size() < width ? "null_padding=true" : "ignore_errors=true"));
  }
  if (columns[0].empty() && !odd && isWholeFile)
    found("it has only a header and no rows, so every column is read as text: use types={'name': 'TYPE', ...}");
  for (size_t column = 0; column < width; ++column) {
    if (auto finding = diagnoseColumn(std::string(trim(header->fields[column])), columns[column], true))
      findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace bobbin
