#pragma once

#include <fmt/format.h>

#include "common/error.h"

namespace bobbin::postgres {

/// The SQLSTATEs that more than one place gives.
namespace state {
constexpr const char* kProtocolViolation = "08P01";
constexpr const char* kNotSupported = "0A000";
constexpr const char* kBadValue = "22023";
constexpr const char* kBadCopyFormat = "22P04";
constexpr const char* kInTransaction = "25001";
constexpr const char* kNoTransaction = "25P01";
constexpr const char* kSyntax = "42601";
constexpr const char* kUnknownObject = "42704";
constexpr const char* kOverLimit = "54000";
constexpr const char* kCancelled = "57014";
}  // namespace state

/// What an ErrorResponse or a NoticeResponse says.
struct SqlError : std::runtime_error {
  template <typename... Arguments>
  SqlError(const char* code, fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...)), code(code) {}

  static SqlError from(const Failure& failure);
  /// Of a SqlError, or of what the service throws.
  static SqlError from(const std::exception& error);

  SqlError at(size_t byte) && {
    position = byte + 1;
    return std::move(*this);
  }
  SqlError fatal() && {
    isFatal = true;
    return std::move(*this);
  }

  const char* code;
  /// The byte that is at fault, counted from 1; 0 if none is.
  size_t position = 0;
  /// Whether the connection ends with it.
  bool isFatal = false;
};

}  // namespace bobbin::postgres
