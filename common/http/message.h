#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace bobbin::http {

/// Names are in lower case.
using Headers = std::map<std::string, std::string>;

struct Request {
  std::string method = "GET";
  /// The path and query as sent, still percent-encoded.
  std::string target;
  Headers headers;
  std::string body;

  std::string_view path() const;
  /// The decoded value of a query parameter.
  std::optional<std::string> parameter(std::string_view name) const;
  /// Empty if it is missing.
  std::string_view header(const std::string& name) const;
  /// The token of an `Authorization: Bearer` header, or nothing.
  std::string_view bearerToken() const;
};

struct Response {
  unsigned status = 200;
  Headers headers;
  std::string body;

  static Response json(std::string body, unsigned status = 200);
  static Response text(std::string body, std::string contentType = "text/plain; charset=utf-8");
  /// `{"error": {"code": ..., "message": ...}}`, the body of every refusal.
  static Response error(unsigned status, std::string_view code, std::string_view message);
};

std::string percentEncode(std::string_view text);
std::string percentDecode(std::string_view text);

}  // namespace bobbin::http
