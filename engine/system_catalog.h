#pragma once

#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/main/database.hpp"

namespace bobbin {

/// One of DuckDB's own functions, to be changed before any query runs.
template <typename Entry>
Entry& builtIn(duckdb::DatabaseInstance& database, const std::string& name) {
  const auto transaction = duckdb::CatalogTransaction::GetSystemTransaction(database);
  return duckdb::Catalog::GetSystemCatalog(database)
      .GetSchema(transaction, DEFAULT_SCHEMA)
      .GetEntry(transaction, Entry::Type, name)
      ->template Cast<Entry>();
}

}  // namespace bobbin
