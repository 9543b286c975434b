#include "planner/postgres/catalog.h"

#include <fmt/format.h>

#include "common/text.h"
#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/scalar_macro_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/view_catalog_entry.hpp"
#include "duckdb/parser/parsed_data/create_macro_info.hpp"
#include "duckdb/parser/parsed_data/create_view_info.hpp"
#include "duckdb/parser/parser.hpp"
#include "duckdb/parser/statement/create_statement.hpp"
#include "duckdb/planner/binder.hpp"
#include "engine/postgres/types.h"
#include "engine/row_function.h"
#include "engine/system_catalog.h"
#include "planner/postgres/catalog_text.h"
#include "planner/postgres/object_ids.h"

namespace bobbin::postgres {
namespace {

struct Definition {
  bool isView = false;
  std::string_view sql;
};

/// By name. Each begins a line with `CREATE VIEW` or `CREATE MACRO`.
const std::multimap<std::string_view, Definition>& definitions() {
  static const auto kByName = [] {
    constexpr std::string_view kStart = "\nCREATE ";
    const std::string_view text = kCatalogText;
    std::multimap<std::string_view, Definition> byName;
    for (size_t at = text.find(kStart); at != std::string_view::npos; at = text.find(kStart, at + 1)) {
      const std::string_view sql = text.substr(at, text.find(kStart, at + 1) - at);
      const size_t name = sql.find_first_not_of(" \"", sql.find(' ', kStart.size()));
      byName.insert({sql.substr(name, sql.find_first_of(" (\"", name) - name),
                     {sql.substr(kStart.size()).starts_with("VIEW"), sql}});
    }
    return byName;
  }();
  return kByName;
}

RowSource typeRows() {
  using T = LogicalType;
  vector<vector<Value>> rows;
  for (const BaseType& base : baseTypes()) {
    rows.push_back({Value::BIGINT(static_cast<int64_t>(base.oid)), Value::BIGINT(base.arrayOid), base.name,
                    Value::SMALLINT(base.size), string(1, base.category), base.functions});
  }
  return RowSource::of({{"oid", T::BIGINT},
                        {"array_oid", T::BIGINT},
                        {"name", T::VARCHAR},
                        {"size", T::SMALLINT},
                        {"category", T::VARCHAR},
                        {"functions", T::VARCHAR}},
                       std::move(rows));
}

RowSource columnRows(ClientContext& context) {
  using T = LogicalType;
  vector<vector<Value>> rows;
  for (duckdb::CatalogEntry* relation : relationsOf(context)) {
    vector<LogicalType> types;
    if (relation->type == duckdb::CatalogType::VIEW_ENTRY) {
      types = relation->Cast<duckdb::ViewCatalogEntry>().types;
    } else {
      for (const auto& column : relation->Cast<duckdb::TableCatalogEntry>().GetColumns().Logical())
        types.push_back(column.Type());
    }
    const Value isOnPath = Value::BOOLEAN(isVisible(context, *relation));
    for (size_t index = 0; index < types.size(); ++index) {
      const ClientColumn column = describeColumn("", types[index]);
      rows.push_back({Value::UBIGINT(relation->oid), isOnPath, Value::UBIGINT(index + 1), Value::BIGINT(column.type),
                      column.modifier, Value::SMALLINT(column.size)});
    }
  }
  RowSource source = RowSource::of({{"table_oid", T::BIGINT},
                                    {"is_visible", T::BOOLEAN},
                                    {"column_index", T::INTEGER},
                                    {"type_oid", T::BIGINT},
                                    {"modifier", T::INTEGER},
                                    {"size", T::SMALLINT}},
                                   std::move(rows));
  // A join keeps the order of its larger side, and drivers count on the columns' order without asking for it.
  source.estimatedRows = 1000;
  return source;
}

/// Drivers read the server's version from its start.
Expr bindVersion(duckdb::FunctionBindExpressionInput& input) {
  Value version;
  input.context.TryGetCurrentSetting("server_version", version);
  return constantOf("PostgreSQL " + version.ToString());
}

}  // namespace

PgCatalog::PgCatalog(ClientContext& context) : context_(context) {
  registerObjectIds(context);
  registerRowFunction(context, "bobbin_pg_types", typeRows);
  registerRowFunction(context, "bobbin_pg_columns", [&context] { return columnRows(context); });
  builtIn<duckdb::ScalarFunctionCatalogEntry>(*context.db, "version").functions.functions.at(0).bind_expression =
      bindVersion;
}

bool PgCatalog::supply(const Tokens& tokens) {
  bool namesView = false;
  for (const Token& token : tokens) {
    const auto [first, end] = definitions().equal_range(token.text);
    if (!token.isName() || first == end) continue;
    namesView = namesView || first->second.isView;
    if (!supplied_.insert(token.text).second) continue;
    for (const auto& [name, definition] : std::ranges::subrange(first, end)) {
      const string sql(definition.sql);
      supply(Tokens(sql));
      create(sql);
    }
  }
  return namesView;
}

void PgCatalog::create(const string& sql) {
  duckdb::Parser parser;
  parser.ParseQuery(sql);
  duckdb::CreateInfo& info = *parser.statements.at(0)->Cast<duckdb::CreateStatement>().info;
  info.schema = DEFAULT_SCHEMA;
  info.catalog = SYSTEM_CATALOG;
  info.internal = true;
  info.temporary = true;
  duckdb::Catalog& system = duckdb::Catalog::GetSystemCatalog(context_);
  // What this makes is there at once, and no rollback takes it away.
  const auto transaction = duckdb::CatalogTransaction::GetSystemTransaction(*context_.db);
  if (info.type == duckdb::CatalogType::VIEW_ENTRY) {
    auto& view = info.Cast<duckdb::CreateViewInfo>();
    const unique_ptr<duckdb::SQLStatement> query = view.query->Copy();
    const duckdb::BoundStatement bound = duckdb::Binder::CreateBinder(context_)->Bind(*query);
    view.types = bound.types;
    view.names = bound.names;
    system.CreateView(transaction, view);
    return;
  }
  auto& macro = info.Cast<duckdb::CreateMacroInfo>();
  auto existing = system.GetSchema(context_, DEFAULT_SCHEMA)
                      .GetEntry(system.GetCatalogTransaction(context_), info.type, macro.name);
  if (existing) {
    existing->Cast<duckdb::ScalarMacroCatalogEntry>().macros = std::move(macro.macros);
  } else {
    system.CreateFunction(transaction, macro);
  }
}

}  // namespace bobbin::postgres
