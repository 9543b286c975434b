#include "planner/cut/leaves.h"

#include "duckdb/common/multi_file/multi_file_states.hpp"
#include "engine/csv_rejects.h"
#include "engine/page_codec.h"
#include "engine/scan/untidy_files.h"
#include "planner/cut/plan_size.h"

namespace bobbin {
namespace {

constexpr const char* kTableScan = "script_table";

struct TableData : duckdb::TableFunctionData {
  explicit TableData(StoredBlocks blocks) : blocks(std::move(blocks)) {}
  StoredBlocks blocks;
  ColumnStatistics statistics;
};

Plan readTable(BlockGraph& graph, LogicalGet& get) {
  unique_ptr<Input> input =
      graph.read(get.bind_data->Cast<TableData>().blocks, get.GetColumnBindings(), get.returned_types);
  input->spec.types.clear();
  input->spec.columns.clear();
  for (const ColumnBinding& binding : input->spec.bindings) {
    const duckdb::ColumnIndex& column = get.GetColumnIds()[binding.column_index];
    // A scan that wants no column still needs one to count its rows by.
    input->spec.columns.push_back(column.IsVirtualColumn() ? 0 : column.GetPrimaryIndex());
    input->spec.types.push_back(get.returned_types[input->spec.columns.back()]);
  }
  return input;
}

/// Null unless it counts through integers.
unique_ptr<Input> readSeries(BlockGraph& graph, LogicalGet& get) {
  const vector<Value>& arguments = get.parameters;
  const auto isInteger = [](const Value& value) { return !value.IsNull() && value.type().IsIntegral(); };
  if (get.returned_types != vector<LogicalType>{LogicalType::BIGINT} || get.types != get.returned_types ||
      arguments.empty() || !std::ranges::all_of(arguments, isInteger)) {
    return nullptr;
  }
  const int64_t first = arguments.size() == 1 ? 0 : arguments[0].GetValue<int64_t>();
  const auto end = arguments[arguments.size() == 1 ? 0 : 1].GetValue<int64_t>();
  const int64_t step = arguments.size() == 3 ? arguments[2].GetValue<int64_t>() : 1;
  const __int128 distance =
      (static_cast<__int128>(end) - first) * (step < 0 ? -1 : 1) + (get.function.name == "generate_series" ? 1 : 0);
  if (step == 0 || distance <= 0 || distance > INT64_MAX) return nullptr;
  auto input = make_uniq<Input>(graph.newInputId(), Input::Kind::Series, get.GetColumnBindings(), get.types);
  input->first = first;
  input->spec.step = step;
  input->count = divideRoundingUp(static_cast<uint64_t>(distance), step < 0 ? -static_cast<uint64_t>(step) : step);
  return input;
}

Plan readFiles(const CutContext& context, BlockGraph& graph, unique_ptr<LogicalGet> get, bool showsRows) {
  auto input = make_uniq<Input>(graph.newInputId(), Input::Kind::Files, get->GetColumnBindings(), get->types);
  if (formatOf(*get) != FileFormat::Parquet) warnOfUntidyFile(context.client(), *get);
  input->spec.scan = describeScan(*get, showsRows);
  input->files = make_shared_ptr<FileSet>(context, std::move(get));
  return input;
}

/// What `read_blob` or `read_text` is about to read, so that too much is refused before it fills the planner's memory.
uint64_t contentBytesOf(const CutContext& context, LogicalGet& get) {
  const auto isContent = [&](const duckdb::ColumnIndex& column) { return get.GetColumnName(column) == "content"; };
  if (std::ranges::none_of(get.GetColumnIds(), isContent)) return 0;
  uint64_t bytes = 0;
  for (const duckdb::OpenFileInfo& file : get.bind_data->Cast<duckdb::MultiFileBindData>().file_list->GetAllFiles())
    bytes += context.engine.files().pin(file.path).size;
  return bytes;
}

/// For functions such as `glob` and `duckdb_tables`, which would answer differently on another node.
Plan computeHere(const CutContext& context, BlockGraph& graph, unique_ptr<LogicalGet> get) {
  const string name = get->function.name;
  if (name == "read_blob" || name == "read_text")
    requireFitsInPlan(contentBytesOf(context, *get), "the rows of " + name);
  auto input = make_uniq<Input>(graph.newInputId(), Input::Kind::Rows, get->GetColumnBindings(), get->types);
  input->spec.storedTypes = get->types;
  input->spec.columns = allColumns(get->types.size());
  PageBuilder page(get->types);
  const auto result = context.engine.run(Plan(std::move(get)));
  for (DataChunk& chunk : result->Collection().Chunks()) {
    page.append(chunk);
    requireFitsInPlan(page.size(), "the rows of " + name);
  }
  input->count = result->RowCount();
  input->spec.pages.emplace_back(page.finish());
  return input;
}

bool dependsOnlyOnArguments(const string& function) {
  static const std::set<string> kPure = {"generate_series", "json_each",  "json_tree", "range",
                                         "repeat",          "repeat_row", "unnest"};
  return kPure.contains(function);
}

}  // namespace

void redirectTableScan(LogicalGet& get, StoredBlocks blocks, ColumnStatistics statistics) {
  duckdb::TableFunction function(kTableScan, {}, nullptr);
  function.projection_pushdown = true;
  function.verify_serialization = false;
  function.serialize = [](duckdb::Serializer&, const optional_ptr<duckdb::FunctionData>, const duckdb::TableFunction&) {
    // This is how the optimizer learns that it cannot copy the scan.
    throw duckdb::NotImplementedException("a script's table cannot be serialised");
  };
  function.cardinality = [](ClientContext&, const duckdb::FunctionData* data) {
    idx_t rows = 0;
    for (const auto& block : data->Cast<TableData>().blocks) rows += block->output.value().rows;
    return make_uniq<duckdb::NodeStatistics>(rows);
  };
  function.statistics = [](ClientContext&, const duckdb::FunctionData* data, duckdb::column_t column) {
    const ColumnStatistics& known = data->Cast<TableData>().statistics;
    return known.contains(column) ? known.at(column)->ToUnique() : nullptr;
  };
  get.function = function;
  get.bind_data = make_uniq<TableData>(std::move(blocks));
  get.bind_data->Cast<TableData>().statistics = std::move(statistics);
  get.virtual_columns.emplace(duckdb::COLUMN_IDENTIFIER_EMPTY, duckdb::TableColumn("", LogicalType::BOOLEAN));
}

bool readsFixedRows(LogicalGet& get) {
  const string& name = get.function.name;
  return !get.extra_info.sample_options && (name == kTableScan || formatOf(get) || dependsOnlyOnArguments(name));
}

void replaceLeaves(const CutContext& context, BlockGraph& graph, Plan& plan) {
  plan->ResolveOperatorTypes();
  std::set<const LogicalOperator*> aggregated;
  forEachOperator(plan, [&](Plan& slot) {
    if (slot->type == Op::LOGICAL_AGGREGATE_AND_GROUP_BY || aggregated.contains(slot.get())) {
      for (const Plan& child : slot->children) aggregated.insert(child.get());
    }
    if (slot->type != Op::LOGICAL_GET || !slot->children.empty()) return;
    auto& get = slot->Cast<LogicalGet>();
    const string name = get.function.name;
    const auto take = [&] { return duckdb::unique_ptr_cast<LogicalOperator, LogicalGet>(std::move(slot)); };
    if (name == kTableScan) {
      slot = readTable(graph, get);
    } else if (formatOf(get)) {
      slot = readFiles(context, graph, take(), !aggregated.contains(&get));
    } else if (!dependsOnlyOnArguments(name) && name != kCsvRejects) {
      slot = computeHere(context, graph, take());
    } else if (name == "range" || name == "generate_series") {
      if (unique_ptr<Input> series = readSeries(graph, get)) slot = std::move(series);
    }
  });
}

}  // namespace bobbin
