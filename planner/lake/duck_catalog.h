#pragma once

#include "engine/engine.h"
#include "planner/lake/scans.h"

// `lake` as DuckDB's binder sees it. It only answers look-ups: `definitions.h` and `target.h` make the changes.
namespace bobbin::lake {

/// `transaction` must outlast the engine's last statement.
void attachCatalog(Engine& engine, Transaction& transaction);
/// Between statements.
void forgetEntries(ClientContext& context);

bool isLake(duckdb::Catalog& catalog);
/// Of a table or a view in it.
iceberg::Name nameOf(duckdb::CatalogEntry& entry);

/// A table's present rows, with the transaction's changes.
TableRows presentRows(Transaction& transaction, const iceberg::Name& name);
/// `version` is a snapshot's id, a branch or a tag, or with `isTime` a time. NULL stands for the current snapshot.
iceberg::TableState stateAt(ClientContext& context, iceberg::Metadata table, const Value& version, bool isTime);

}  // namespace bobbin::lake
