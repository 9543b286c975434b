#pragma once

#include "duckdb/parser/sql_statement.hpp"
#include "engine/duck.h"
#include "protocol/job_spec.h"

namespace bobbin {

/// What one statement comes to. A PIVOT is several: first the queries that find its columns.
using Steps = vector<unique_ptr<duckdb::SQLStatement>>;

/// A job's SQL, cut into statements. Each is parsed when its turn comes, since a SET can change how later ones read.
class Script {
 public:
  struct Statement {
    size_t begin = 0;
    size_t end = 0;
    /// Shortened, for people.
    string text;
    /// Whether it is a query, an EXPLAIN, or has a RETURNING.
    bool givesRows = false;
  };

  Script() = default;
  explicit Script(string sql);

  /// Finds the statements, and throws if any has a syntax error or is of a kind that Bobbin does not run. Needs an open
  /// transaction.
  void check(ClientContext& context);
  /// Positions in the steps count from the start of `text()`.
  Steps parse(ClientContext& context, size_t index) const;

  const string& text() const { return text_; }
  const std::vector<Statement>& statements() const { return statements_; }

 private:
  string text_;
  std::vector<Statement> statements_;
};

/// Parses one statement that Bobbin, or a PRAGMA, has written.
unique_ptr<duckdb::SQLStatement> parseOwnSql(const string& sql);

}  // namespace bobbin
