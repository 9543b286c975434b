#pragma once

#include <yaml-cpp/yaml.h>

#include <functional>
#include <map>

#include "common/error.h"
#include "conf/config.h"

namespace bobbin {

/// A YAML value that knows where it came from, so that every refusal can say so.
class YamlValue {
 public:
  using Reader = std::function<void(const YamlValue&)>;
  using Keys = std::map<std::string, Reader>;

  static YamlValue load(const fs::path& file);
  static YamlValue fromOverride(const std::string& key, const Override& given);

  /// Calls each present key's reader, and refuses unknown and repeated keys.
  void readKeys(const Keys& keys) const;
  void forEachEntry(const std::function<void(const std::string&, const YamlValue&)>& visit) const;
  /// The items of a list, or the value itself if it is not one.
  std::vector<YamlValue> items() const;

  std::string text() const;
  /// Relative to the file's directory.
  fs::path path() const;

  /// Applies a parser that throws a UsageError, adding the place to its message.
  template <typename Parse>
  auto as(Parse parse) const {
    const std::string value = text();
    try {
      return parse(value);
    } catch (const UsageError& error) {
      refuse(error.what());
    }
  }

  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  YamlValue(const YAML::Node& node, std::string origin, fs::path base, std::string key, int line)
      : node_(node), origin_(std::move(origin)), base_(std::move(base)), key_(std::move(key)), line_(line) {}

  YAML::Node node_;
  std::string origin_;
  fs::path base_;
  std::string key_;
  /// From 1; 0 where there is none.
  int line_;
};

std::vector<std::string> namesOf(const YamlValue::Keys& keys);

}  // namespace bobbin
