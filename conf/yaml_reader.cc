#include "conf/yaml_reader.h"

#include <fmt/format.h>

#include <set>

#include "common/text.h"

namespace bobbin {

namespace {

/// The parser's own message does not name what an editor has put there unseen.
std::string_view hiddenCauseIn(std::string_view line) {
  if (line.starts_with('\t')) return "; indent with spaces, not tabs";
  if (line.find("\xC2\xA0") != std::string_view::npos) return "; the line has a no-break space";
  if (trim(line).find('\r') != std::string_view::npos) return "; lines must end with a line feed, not a lone CR";
  return line.starts_with("```") ? "; remove the Markdown fence" : "";
}

}  // namespace

YamlValue YamlValue::load(const fs::path& file) {
  std::string text;
  try {
    text = readFile(file);
    return {YAML::Load(text), file.string(), fs::absolute(file).parent_path(), "", 1};
  } catch (const std::system_error& error) {
    throw UsageError(error.what());
  } catch (const YAML::Exception& error) {
    const std::vector<std::string_view> lines = split(text, '\n');
    // A line that only continues a value is found at fault on the next.
    std::string_view cause;
    for (size_t line = 0; line < lines.size() && std::cmp_less_equal(line, error.mark.line) && cause.empty(); ++line)
      cause = hiddenCauseIn(lines[line]);
    throw UsageError(fmt::format("{}:{}: not valid YAML: {}{}", file.string(), error.mark.line + 1, error.msg, cause));
  }
}

YamlValue YamlValue::fromOverride(const std::string& key, const Override& given) {
  YAML::Node map;
  map[key] = given.value;
  return {map, given.origin, fs::current_path(), "", 0};
}

void YamlValue::refuse(std::string_view reason) const {
  throw UsageError(fmt::format("{}{}: {}{}", origin_, line_ > 0 ? fmt::format(":{}", line_) : "",
                               key_.empty() ? "" : key_ + ": ", reason));
}

void YamlValue::forEachEntry(const std::function<void(const std::string&, const YamlValue&)>& visit) const {
  if (node_.IsNull()) return;
  if (!node_.IsMap()) refuse("expected lines of the form `key: value`");
  std::set<std::string> seen;
  for (const auto& entry : node_) {
    const std::string& key = entry.first.Scalar();
    const YamlValue value(entry.second, origin_, base_, key, line_ > 0 ? entry.first.Mark().line + 1 : 0);
    if (!seen.insert(key).second) value.refuse("this key is given twice");
    visit(key, value);
  }
}

void YamlValue::readKeys(const Keys& keys) const {
  forEachEntry([&](const std::string& key, const YamlValue& value) {
    const auto reader = keys.find(key);
    if (reader == keys.end()) {
      YamlValue(node_, origin_, base_, "", value.line_)
          .refuse(fmt::format("unknown key '{}'; did you mean '{}'?", key, nearest(key, namesOf(keys))));
    }
    reader->second(value);
  });
}

std::vector<YamlValue> YamlValue::items() const {
  if (!node_.IsSequence()) return {*this};
  std::vector<YamlValue> items;
  for (const YAML::Node& item : node_) items.push_back({item, origin_, base_, key_, item.Mark().line + 1});
  if (items.empty()) refuse("the list is empty");
  return items;
}

std::string YamlValue::text() const {
  if (!node_.IsScalar()) refuse(node_.IsNull() ? "the value is missing" : "expected a single value");
  return node_.Scalar();
}

fs::path YamlValue::path() const {
  if (text().empty()) refuse("the path is empty");
  const fs::path path = (base_ / text()).lexically_normal();
  return path.has_filename() || path == path.root_path() ? path : path.parent_path();
}

std::vector<std::string> namesOf(const YamlValue::Keys& keys) {
  std::vector<std::string> names;
  for (const auto& entry : keys) names.push_back(entry.first);
  return names;
}

}  // namespace bobbin
