#pragma once

#include "duckdb/planner/expression/bound_parameter_data.hpp"
#include "engine/engine.h"
#include "engine/row_function.h"
#include "planner/postgres/catalog.h"
#include "planner/postgres/dialect.h"

namespace bobbin::postgres {

/// What a connection's planner has beyond a script's: the client's settings, dialect and catalog, and the values that
/// come with its latest statement. For one thread.
class ClientSession {
 public:
  using Arguments = duckdb::case_insensitive_map_t<duckdb::BoundParameterData>;

  /// It changes the engine's built-in functions.
  explicit ClientSession(Engine& engine);
  ClientSession(const ClientSession&) = delete;

  /// Makes this the latest statement. Returns it as DuckDB should read it.
  const string& begin(const string& sql, ClientRequest request);
  const ClientRequest& request() const { return request_; }
  /// Where a byte of what `begin` returned is in the client's text.
  size_t originOf(size_t position) const { return translation_.originOf(position); }

  // These need an open transaction.

  /// For a statement that is to run.
  Arguments arguments(const duckdb::SQLStatement& statement);
  /// Binds the statement to learn its columns, and the types of its parameters.
  ClientReport describe(const duckdb::SQLStatement& statement, const Arguments& own);

  /// One for each column.
  vector<CellFormat> formatsFor(size_t columns) const;

 private:
  void applySettings();
  RowSource uploadedRows() const;
  /// Of each parameter that was given none, as far as its place tells; else 0.
  std::vector<uint32_t> parameterTypes(const duckdb::SQLStatement& statement);

  Engine& engine_;
  PgCatalog catalog_;
  std::map<string, string> settings_;
  ClientRequest request_;
  Translation translation_;
};

/// The type in which a result's column goes to the client.
LogicalType shownTypeOf(const LogicalType& type);

}  // namespace bobbin::postgres
