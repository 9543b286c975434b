#include "engine/csv_rejects.h"

#include <fmt/format.h>

#include "duckdb/main/connection.hpp"
#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/parser/keyword_helper.hpp"
#include "engine/duck.h"

namespace bobbin {
namespace {

struct RejectsCall : duckdb::TableFunctionData {
  string sql;
};

struct RejectsFound : duckdb::GlobalTableFunctionState {
  unique_ptr<duckdb::MaterializedQueryResult> rows;
};

unique_ptr<duckdb::FunctionData> bindRejects(ClientContext&, duckdb::TableFunctionBindInput& input,
                                             vector<LogicalType>& types, vector<string>& names) {
  names = {"error", "scan"};
  for (const char* columns : {kRejectErrorColumns, kRejectScanColumns})
    types.push_back(duckdb::TransformStringToLogicalType(fmt::format("STRUCT({})", columns)));
  const Value& options = input.inputs[1];
  if (options.IsNull() || options.type().id() != LogicalTypeId::STRUCT)
    throw duckdb::BinderException("the options must be a struct");
  string arguments = input.inputs[0].ToSQLString();
  for (idx_t index = 0; const Value& value : duckdb::StructValue::GetChildren(options)) {
    const string& name = duckdb::StructType::GetChildName(options.type(), index++);
    arguments += fmt::format(", {} = {}", duckdb::KeywordHelper::WriteQuoted(name, '"'), value.ToSQLString());
  }
  auto call = make_uniq<RejectsCall>();
  call->sql = fmt::format("SELECT count(COLUMNS(*)) FROM read_csv({})", arguments);
  return call;
}

/// DuckDB puts rejects in temporary tables, which a connection of their own keeps apart and drops.
unique_ptr<duckdb::GlobalTableFunctionState> findRejects(ClientContext& context,
                                                         duckdb::TableFunctionInitInput& input) {
  duckdb::Connection connection(*context.db);
  auto found = make_uniq<RejectsFound>();
  for (const string& sql :
       {input.bind_data->Cast<RejectsCall>().sql,
        fmt::format("SELECT e::STRUCT({}), NULL FROM reject_errors e UNION ALL SELECT NULL, s FROM reject_scans s",
                    kRejectErrorColumns)}) {
    found->rows = connection.Query(sql);
    if (found->rows->HasError()) found->rows->ThrowError();
  }
  return found;
}

void giveRejects(ClientContext&, duckdb::TableFunctionInput& input, DataChunk& output) {
  if (const auto chunk = input.global_state->Cast<RejectsFound>().rows->Fetch()) output.Append(*chunk);
}

}  // namespace

void registerCsvRejects(duckdb::DatabaseInstance& database) {
  duckdb::ExtensionLoader(database, "bobbin")
      .RegisterFunction(duckdb::TableFunction(kCsvRejects, {LogicalType::ANY, LogicalType::ANY}, giveRejects,
                                              bindRejects, findRejects));
}

}  // namespace bobbin
