#include "engine/serialized_sql.h"

#include "duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp"
#include "duckdb/main/connection.hpp"
#include "duckdb/parser/parser.hpp"
#include "duckdb/parser/statement/select_statement.hpp"
#include "duckdb/parser/tableref/subqueryref.hpp"
#include "engine/duck.h"
#include "engine/system_catalog.h"

namespace bobbin {
namespace {

unique_ptr<duckdb::TableRef> subqueryFromJson(ClientContext& context, duckdb::TableFunctionBindInput& input) {
  if (input.inputs[0].IsNull()) throw duckdb::BinderException("json_execute_serialized_sql cannot execute NULL plan");
  duckdb::Connection connection(*context.db);
  const auto text =
      connection.Query("SELECT json_deserialize_sql(" + Value(input.inputs[0].ToString()).ToSQLString() + ")");
  if (text->HasError()) text->ThrowError();
  duckdb::Parser parser(context.GetParserOptions());
  parser.ParseQuery(text->GetValue(0, 0).ToString());
  if (parser.statements.size() != 1 || parser.statements[0]->type != duckdb::StatementType::SELECT_STATEMENT)
    throw duckdb::BinderException("json_execute_serialized_sql takes one SELECT statement");
  return make_uniq<duckdb::SubqueryRef>(
      duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(std::move(parser.statements[0])));
}

}  // namespace

void inlineSerializedSql(duckdb::DatabaseInstance& database) {
  auto& entry = builtIn<duckdb::TableFunctionCatalogEntry>(database, "json_execute_serialized_sql");
  for (duckdb::TableFunction& function : entry.functions.functions) function.bind_replace = subqueryFromJson;
}

}  // namespace bobbin
