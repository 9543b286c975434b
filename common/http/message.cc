#include "common/http/message.h"

#include <fmt/format.h>

#include <cctype>
#include <charconv>

#include "common/text.h"

namespace bobbin::http {

std::string_view Request::path() const { return std::string_view(target).substr(0, target.find('?')); }

std::optional<std::string> Request::parameter(std::string_view name) const {
  const size_t mark = target.find('?');
  if (mark == std::string::npos) return std::nullopt;
  for (const std::string_view pair : split(std::string_view(target).substr(mark + 1), '&')) {
    const size_t equals = pair.find('=');
    if (pair.substr(0, equals) != name) continue;
    return equals == std::string_view::npos ? "" : percentDecode(pair.substr(equals + 1));
  }
  return std::nullopt;
}

std::string_view Request::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

std::string_view Request::bearerToken() const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view value = header("authorization");
  return toLower(value.substr(0, kScheme.size())) == kScheme ? trim(value.substr(kScheme.size())) : "";
}

Response Response::json(std::string body, unsigned status) {
  return {status, {{"content-type", "application/json"}}, std::move(body) + "\n"};
}

Response Response::text(std::string body, std::string contentType) {
  return {200, {{"content-type", std::move(contentType)}}, std::move(body)};
}

Response Response::error(unsigned status, std::string_view code, std::string_view message) {
  std::string body = fmt::format(R"({{"error":{{"code":"{}","message":)", code);
  appendJsonString(body, message);
  return json(body + "}}", status);
}

std::string percentEncode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) || c == '-' || c == '_' || c == '.') {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

std::string percentDecode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escaped = text.size() >= 3 && text[0] == '%' &&
                         std::from_chars(text.begin() + 1, text.begin() + 3, byte, 16).ptr == text.begin() + 3;
    decoded += escaped ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

}  // namespace bobbin::http
