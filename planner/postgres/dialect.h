#pragma once

#include <functional>
#include <map>

#include "planner/lexical/tokens.h"
#include "protocol/client.h"

namespace bobbin::postgres {

/// A client's statement, with the forms that drivers write by themselves put in DuckDB's words.
class Translation {
 public:
  struct Surroundings {
    /// Whether it is a look-up in `pg_catalog`, where `~` finds a pattern anywhere in a string.
    bool readsCatalog = false;
    std::function<bool(const std::string&)> isSetting;
    /// Drivers name `public`, which stands for `main` unless the session has made it.
    std::function<bool(const std::string&)> hasSchema;
  };

  Translation() = default;
  /// It may give `arguments` types, and add to them.
  Translation(const std::string& sql, const Tokens& tokens, const Surroundings& surroundings,
              std::vector<ClientValue>& arguments);

  const std::string& sql() const { return sql_; }
  /// Where a byte of `sql()` comes from.
  size_t originOf(size_t position) const;

 private:
  std::string sql_;
  /// From the start of each piece of `sql_` to its start and end in the original.
  std::map<size_t, std::pair<size_t, size_t>> pieces_;
};

}  // namespace bobbin::postgres
