#include "engine/scan/error_lines.h"

#include "common/log.h"
#include "common/units.h"
#include "engine/scan/formats.h"
#include "engine/scan/text_split.h"

namespace bobbin {
namespace {

void changeNumberAfter(string& text, std::string_view label, const std::function<uint64_t(uint64_t)>& change) {
  const size_t found = text.find(label);
  if (found == string::npos) return;
  const size_t begin = found + label.size();
  const size_t length = std::min(text.find_first_not_of("0123456789", begin), text.size()) - begin;
  if (const auto number = toInteger<uint64_t>(std::string_view(text).substr(begin, length)))
    text.replace(begin, length, std::to_string(change(*number)));
}

}  // namespace

string withLineInWholeFile(string message, const vector<Fragment>& fragments, JobFileSystem& files) {
  const auto mentions = [&](const string& text) { return message.find(text) != string::npos; };
  for (const Fragment& fragment : fragments) {
    if (mentions("file = " + fragment.path + "\n")) {
      changeNumberAfter(message, "on Line: ", [&](uint64_t line) { return fragment.linesBefore + line; });
      break;
    }
    if (!mentions("in file \"" + fragment.path + "\"")) continue;
    changeNumberAfter(message, " in line ", [&](uint64_t number) {
      // DuckDB counts values, not lines, and one too many for a syntax error.
      const uint64_t value = number - (mentions("Malformed JSON") ? 1 : 0);
      try {
        return isCompressed(fragment.path, duckdb::FileCompressionType::AUTO_DETECT)
                   ? value
                   : lineOfValue(*files.openObject(fragment.path), fragment.begin, value);
      } catch (const std::exception& error) {
        log::warn("cannot count a file's lines, so an error gives the number of its value",
                  {{"path", fragment.path}, {"error", error.what()}});
        return value;
      }
    });
    break;
  }
  return message;
}

}  // namespace bobbin
