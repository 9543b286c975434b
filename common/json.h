#pragma once

#include <nlohmann/json.hpp>
#include <optional>

namespace bobbin {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, as logs and errors can hold, become U+FFFD.
inline std::string dumpJson(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

template <typename T>
Json orNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json nullIfEmpty(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace bobbin
