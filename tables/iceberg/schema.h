#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <variant>

#include "common/error.h"

// Iceberg's table format, from its specification, with no DuckDB in it. Faults of the user's or of a table's files
// throw an `Error` of kind User.
namespace bobbin::iceberg {

using Json = nlohmann::json;

template <typename... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(ErrorKind::User, fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Refuses nesting that would overflow the stack.
Json parseJson(std::string_view text);

struct Field;

struct Type {
  enum class Kind : uint8_t {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    String,
    Uuid,
    Binary,
    Fixed,
    Decimal,
    Struct,
    List,
    Map
  };

  Kind kind = Kind::Struct;
  /// A decimal's digits, or a fixed's bytes.
  int size = 0;
  int scale = 0;
  /// A list has its element, and a map its key and value.
  std::vector<Field> fields;

  static Type from(const Json& json);
  Json toJson() const;
  bool isNested() const { return kind >= Kind::Struct; }
  bool isFloating() const { return kind == Kind::Float || kind == Kind::Double; }
  /// Whether files of this type can be read as `wider`, which may be the same.
  bool widensTo(const Type& wider) const;
  /// At any depth; null if there is none.
  const Field* find(int32_t id) const;
  /// Numbers the fields after `last`, each struct's own before those within them, as catalogs do.
  void assignIds(int32_t& last);
};

struct Field {
  int32_t id = 0;
  std::string name;
  Type type;
  bool isRequired = false;
  std::string doc;
};

/// A value that is not nested, or none. Whatever counts is an integer: a decimal in its smallest unit, a date in days.
using Datum = std::variant<std::monostate, __int128, double, std::string>;

inline bool isNone(const Datum& datum) { return datum.index() == 0; }

/// As bounds are stored. Bytes that cannot be of the type give none.
Datum datumFromBytes(const Type& type, std::string_view bytes);
std::string bytesOfDatum(const Type& type, const Datum& datum);

/// The values of a partition's fields, as one word of letters and digits.
std::string partitionKeyOf(const std::vector<Datum>& partition);
std::vector<Datum> partitionFromKey(std::string_view key);

}  // namespace bobbin::iceberg
