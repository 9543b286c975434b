#pragma once

#include "duckdb/parser/sql_statement.hpp"
#include "engine/duck.h"
#include "protocol/job_spec.h"

namespace bobbin {

/// Puts a string literal in the place of each `$NAME`. DuckDB's own lexer finds them, so none inside a string, a quoted
/// name or a comment is touched. Unlike a prepared parameter, a literal is also allowed in a view and as a file name.
string bindParameters(const string& sql, const StringMap& parameters);

struct Statement {
  /// Shortened, for people.
  string text;
  /// A PIVOT is several: first the queries that find its columns.
  vector<unique_ptr<duckdb::SQLStatement>> steps;
};

/// Refuses the whole script if any statement is of a kind that Bobbin does not run.
std::vector<Statement> parseScript(const string& sql);

}  // namespace bobbin
