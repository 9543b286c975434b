#pragma once

#include <set>

#include "engine/duck.h"
#include "planner/lexical/tokens.h"

namespace bobbin::postgres {

/// The views and macros of `catalog.sql`. Each is made when a statement first names it, so that a session pays only for
/// those that it uses. They lie in `system.main`, which DuckDB searches before its own `pg_catalog`.
class PgCatalog {
 public:
  explicit PgCatalog(ClientContext& context);

  /// Returns whether the tokens name one of the views. Needs an open transaction.
  bool supply(const Tokens& tokens);

 private:
  void create(const string& sql);

  ClientContext& context_;
  std::set<string> supplied_;
};

}  // namespace bobbin::postgres
