#pragma once

#include "engine/duck.h"

namespace bobbin {

/// What a table function gives.
struct RowSource {
  vector<string> names;
  vector<LogicalType> types;
  /// Begins a scan. What it returns fills in the next row, or says that there is none.
  std::function<std::function<bool(vector<Value>&)>()> open;
  idx_t estimatedRows = 1;

  static RowSource of(const duckdb::child_list_t<LogicalType>& columns, vector<vector<Value>> rows);
};

/// `bind` is called whenever a statement names the function. A runner lacks it, so the planner runs it.
void registerRowFunction(ClientContext& context, const string& name, std::function<RowSource()> bind);
void registerRowFunction(ClientContext& context, const string& name, vector<LogicalType> parameters,
                         std::function<RowSource(const vector<Value>&)> bind);

}  // namespace bobbin
