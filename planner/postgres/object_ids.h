#pragma once

#include "engine/duck.h"

// `regclass` and its kin: numbers that are read and shown as the names of tables, types, schemas and functions.
namespace bobbin::postgres {

/// The context must outlive its database's last query.
void registerObjectIds(ClientContext& context);

/// Whether it is one of these, or an `int2vector`. They go to the client as text, which only a planner can make of
/// them.
inline bool isCatalogType(const LogicalType& type) {
  return type.HasAlias() && (type.GetAlias() == "int2vector" ||
                             (type.id() == LogicalTypeId::BIGINT && type.GetAlias().starts_with("reg")));
}

/// The session's own tables and views.
std::vector<duckdb::CatalogEntry*> relationsOf(ClientContext& context);
/// Whether its bare name finds it.
bool isVisible(ClientContext& context, duckdb::CatalogEntry& relation);

}  // namespace bobbin::postgres
