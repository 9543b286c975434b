#include "engine/scan/text_columns.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <regex>
#include <set>

#include "common/text.h"

namespace bobbin {
namespace {

enum class Spelling : uint8_t {
  Number,
  Infinite,
  IsoDate,
  Commas,
  DecimalComma,
  Points,
  Spaces,
  Unit,
  Date,
  Missing,
  Other
};

struct CellKind {
  Spelling spelling = Spelling::Other;
  /// For a `Date`.
  const char* format = nullptr;
};

CellKind kindOfCell(const std::string& text) {
  using enum Spelling;
  constexpr size_t kLongestNumber = 40;
  static const std::set<std::string> kMissing = {"n/a", "na", "#n/a", "null", "none",    "nil",
                                                 "-",   "--", "?",    "\\n",  "missing", "unknown"};
  static const std::array<std::pair<std::regex, CellKind>, 13> kPatterns = {{
      {std::regex(R"(\d{4}-\d\d-\d\d.*)"), {IsoDate}},
      {std::regex(R"([-+]?\d{1,3}(,\d{3})+(\.\d+)?)"), {Commas}},
      {std::regex(R"([-+]?\d+,\d+)"), {DecimalComma}},
      {std::regex(R"([-+]?\d{1,3}(\.\d{3})+,\d+)"), {Points}},
      {std::regex("[-+]?\\d{1,3}(( |'|\xC2\xA0|\xE2\x80\xAF)\\d{3})+([.,]\\d+)?"), {Spaces}},
      {std::regex(R"((\$|€|£|¥) ?-?[\d.,]+|-?[\d.,]+( ?(%|€|\$|£)| [A-Za-z]{1,4}))"), {Unit}},
      {std::regex(R"(\d\d?\.\d\d?\.\d{4})"), {Date, "%d.%m.%Y"}},
      {std::regex(R"((1[3-9]|[23]\d)/\d\d?/\d{4})"), {Date, "%d/%m/%Y"}},
      {std::regex(R"(\d\d?/\d\d?/\d{4})"), {Date, "%m/%d/%Y"}},
      {std::regex(R"(\d{4}/\d\d?/\d\d?)"), {Date, "%Y/%m/%d"}},
      {std::regex(R"(\d\d? [A-Z][a-z]{2} \d{4})"), {Date, "%d %b %Y"}},
      {std::regex(R"(\d\d?-[A-Z][a-z]{2}-\d{4})"), {Date, "%d-%b-%Y"}},
      {std::regex(R"([A-Z][a-z]{2} \d\d?, \d{4})"), {Date, "%b %d, %Y"}},
  }};
  double number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ptr == text.data() + text.size())
    return {std::isinf(number) ? Infinite : Number};
  if (text.size() > kLongestNumber) return {};
  if (kMissing.contains(toLower(text))) return {Missing};
  for (const auto& [pattern, kind] : kPatterns) {
    if (std::regex_match(text, pattern)) return kind;
  }
  return {};
}

struct Tally {
  const SampledCell* first = nullptr;
  size_t count = 0;
};

/// Empty if no reader option mends it.
std::string mendOf(Spelling spelling, const std::string& name, const std::string& example, bool isCsv) {
  using enum Spelling;
  if (isCsv && spelling == Commas) return fmt::format("thousands=',', types={{'{}': 'DOUBLE'}}", name);
  if (isCsv && spelling == DecimalComma) return "decimal_separator=','";
  if (isCsv && spelling == Points)
    return fmt::format("thousands='.', decimal_separator=',', types={{'{}': 'DOUBLE'}}", name);
  if (isCsv && spelling == Infinite) return fmt::format("types={{'{}': 'DOUBLE'}}", name);
  if (isCsv && spelling == Missing) return fmt::format("nullstr=['{}', '']", example);
  return "";
}

}  // namespace

std::optional<Untidiness> diagnoseColumn(const std::string& name, const std::vector<SampledCell>& cells, bool isCsv) {
  using enum Spelling;
  constexpr size_t kOthersThatSettleIt = 20;
  std::map<Spelling, Tally> tallies;
  std::string dateFormat;
  size_t filled = 0;
  for (const SampledCell& cell : cells) {
    if (trim(cell.text).empty()) continue;
    const CellKind kind = kindOfCell(std::string(trim(cell.text)));
    Tally& tally = tallies[kind.spelling];
    if (tally.count++ == 0) tally.first = &cell;
    if (kind.format && dateFormat != "%d/%m/%Y") dateFormat = kind.format;
    if (++filled < 3 * tally.count && kind.spelling == Other && tally.count > kOthersThatSettleIt) return std::nullopt;
  }
  const auto countOf = [&](Spelling spelling) { return tallies.contains(spelling) ? tallies[spelling].count : 0; };
  if (3 * countOf(Other) > filled || countOf(Other) + countOf(Missing) == filled) return std::nullopt;

  static constexpr std::array<std::pair<Spelling, const char*>, 9> kCauses = {{
      {Other, "a value unlike its others"},
      {Date, "dates in a form that is not recognised"},
      {Points, "thousands points"},
      {Spaces, "thousands separators"},
      {DecimalComma, "decimal commas"},
      {Commas, "thousands separators"},
      {Unit, "units beside its numbers"},
      {Missing, "a mark for missing values"},
      {Infinite, "an infinite value"},
  }};
  for (const auto& [spelling, cause] : kCauses) {
    if (countOf(spelling) == 0) continue;
    const SampledCell& example = *tallies[spelling].first;
    std::string mend = mendOf(spelling, name, std::string(trim(example.text)), isCsv);
    if (!mend.empty()) {
      mend = fmt::format("use {} in read_csv", mend);
    } else if (spelling == Date) {
      mend = fmt::format("use dateformat='{}' in {}, if that is their order", dateFormat,
                         isCsv ? "read_csv" : "read_json");
    } else {
      mend = "correct the file, or convert the text with replace() and TRY_CAST";
    }
    return Untidiness{fmt::format("column {} has {} ('{}' on line {}), so it is read as text: {}", name, cause,
                                  trim(example.text).substr(0, 80), example.line, mend),
                      name};
  }
  return std::nullopt;
}

}  // namespace bobbin
