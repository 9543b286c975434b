#include "engine/row_function.h"

#include "duckdb/main/extension/extension_loader.hpp"

namespace bobbin {
namespace {

struct RowFunction : duckdb::TableFunctionInfo {
  std::function<RowSource(const vector<Value>&)> bind;
};

struct BoundRows : duckdb::TableFunctionData {
  RowSource source;
};

struct RowScan : duckdb::GlobalTableFunctionState {
  std::function<bool(vector<Value>&)> next;
};

unique_ptr<duckdb::FunctionData> bindRows(ClientContext&, duckdb::TableFunctionBindInput& input,
                                          vector<LogicalType>& types, vector<string>& names) {
  auto bound = make_uniq<BoundRows>();
  bound->source = input.info->Cast<RowFunction>().bind(input.inputs);
  types = bound->source.types;
  names = bound->source.names;
  return bound;
}

unique_ptr<duckdb::GlobalTableFunctionState> openRows(ClientContext&, duckdb::TableFunctionInitInput& input) {
  auto scan = make_uniq<RowScan>();
  scan->next = input.bind_data->Cast<BoundRows>().source.open();
  return scan;
}

void scanRows(ClientContext&, duckdb::TableFunctionInput& input, DataChunk& chunk) {
  vector<Value> row(chunk.ColumnCount());
  idx_t count = 0;
  for (; count < STANDARD_VECTOR_SIZE && input.global_state->Cast<RowScan>().next(row); ++count) {
    for (idx_t column = 0; column < row.size(); ++column) chunk.SetValue(column, count, row[column]);
  }
  chunk.SetCardinality(count);
}

}  // namespace

RowSource RowSource::of(const duckdb::child_list_t<LogicalType>& columns, vector<vector<Value>> rows) {
  RowSource source;
  for (const auto& [name, type] : columns) {
    source.names.push_back(name);
    source.types.push_back(type);
  }
  source.open = [all = std::make_shared<const vector<vector<Value>>>(std::move(rows))] {
    return [all, next = size_t{0}](vector<Value>& row) mutable {
      if (next == all->size()) return false;
      row = (*all)[next++];
      return true;
    };
  };
  return source;
}

void registerRowFunction(ClientContext& context, const string& name, std::function<RowSource()> bind) {
  registerRowFunction(context, name, {}, [bind = std::move(bind)](const vector<Value>&) { return bind(); });
}

void registerRowFunction(ClientContext& context, const string& name, vector<LogicalType> parameters,
                         std::function<RowSource(const vector<Value>&)> bind) {
  const auto info = make_shared_ptr<RowFunction>();
  info->bind = std::move(bind);
  duckdb::TableFunction function(name, std::move(parameters), scanRows, bindRows, openRows);
  function.cardinality = [](ClientContext&, const duckdb::FunctionData* bound) {
    return make_uniq<duckdb::NodeStatistics>(bound->Cast<BoundRows>().source.estimatedRows);
  };
  function.function_info = info;
  duckdb::ExtensionLoader(*context.db, "bobbin").RegisterFunction(function);
}

}  // namespace bobbin
