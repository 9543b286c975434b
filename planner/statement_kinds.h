#pragma once

#include "duckdb/common/case_insensitive_map.hpp"
#include "duckdb/parser/sql_statement.hpp"
#include "engine/duck.h"

// What can be told of a statement before it is bound.
namespace bobbin {

struct Unsupported {
  string what;
  /// A sentence that says what to do instead.
  string instead;
};

/// Nothing if Bobbin runs statements of its kind. Throws for a setting or a PRAGMA that DuckDB lacks too.
std::optional<Unsupported> unsupportedIn(ClientContext& context, const duckdb::SQLStatement& statement);

/// Whether a supported statement is only accepted: it tunes, shows or loads something that a cluster does not have.
bool hasNoEffect(const duckdb::SQLStatement& statement);
/// Warns of such a statement, if its user might count on an effect.
void warnOfNoEffect(const duckdb::SQLStatement& statement);

bool createsView(const duckdb::SQLStatement& statement);

/// Follows a script, to tell which of its statements give rows. That depends on earlier ones for an EXECUTE.
class RowGivers {
 public:
  explicit RowGivers(ClientContext& context);

  bool next(const duckdb::SQLStatement& statement);

 private:
  duckdb::case_insensitive_map_t<bool> prepared_;
};

}  // namespace bobbin
