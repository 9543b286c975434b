#include "common/invariant.h"
#include "duckdb/planner/operator/logical_copy_to_file.hpp"
#include "planner/cut/rules.h"

namespace bobbin {
namespace {

bool isWorthParts(const duckdb::LogicalCopyToFile& copy, const Flow& flow) {
  // Each part of Parquet ends in a short row group, which a small file is better without.
  constexpr uint64_t kFewestParquetRows = 2'000'000;
  constexpr uint64_t kFewestTextRows = 100'000;
  const auto& options = copy.copy_info->options;
  if (!copy.write_empty_file || flow.isSingle()) return false;
  if (copy.function.name == "parquet") return flow.rowsRead() >= kFewestParquetRows;
  // JSON is written as CSV, and an array of it has a prefix. Streams of gzip or zstd may follow one another.
  return copy.function.name == "csv" && !options.contains("prefix") && !options.contains("suffix") &&
         flow.rowsRead() >= kFewestTextRows;
}

/// The COPY goes to a block of many tasks, and what is left of the plan reads their parts in order.
Spread writeInParts(Cutter& cutter, Plan& slot, const Flow& flow) {
  cutter.write->isText = slot->Cast<duckdb::LogicalCopyToFile>().function.name == "csv";
  const shared_ptr<StoredBlock> parts =
      cutter.graph().add(std::move(slot), flow, {.kind = OutputSpec::Kind::Part, .write = *cutter.write});
  parts->order = Order::AsRead;
  const vector<LogicalType> types = OutputSpec::partTypes();
  unique_ptr<Input> reader = cutter.graph().read(
      {parts}, LogicalOperator::GenerateColumnBindings(cutter.newTableIndex(), types.size()), types);
  reader->isGathered = true;
  slot = std::move(reader);
  return std::nullopt;
}

}  // namespace

Spread spreadCopy(Cutter& cutter, Plan& slot) {
  const auto& copy = slot->Cast<duckdb::LogicalCopyToFile>();
  Plan& child = slot->children[0];
  invariant(cutter.write != nullptr, "rules are applied only while the cutter runs");
  WriteSpec& write = *cutter.write;
  Spread flow = cutter.visit(child);
  if (flow && !write.toDirectory && isWorthParts(copy, *flow)) return writeInParts(cutter, slot, *flow);
  // Such a write replaces files by name, so they must be named as the last run's were: one task to a directory.
  const bool replacesByName = !write.isForTable &&
                              copy.overwrite_mode == duckdb::CopyOverwriteMode::COPY_OVERWRITE_OR_IGNORE &&
                              !copy.filename_pattern.HasUUID();
  const bool hasOneDirectory = !copy.partition_output || !copy.hive_file_pattern;
  // Every later query of a table would pay for small files.
  constexpr uint64_t kFewestTableRows = 1'000'000;
  const bool isSmallForTable = flow && write.isForTable && !flow->isSingle() && flow->rowsRead() < kFewestTableRows;
  if (flow && (!write.toDirectory || (isSmallForTable && hasOneDirectory) || (replacesByName && hasOneDirectory)))
    flow = cutter.gather(child, *flow);
  if (!flow) return flow;
  write.numberTasks = !flow->isSingle();
  if (flow->isSingle() || !copy.partition_output) return flow;

  // Otherwise every task would write a small file into every directory.
  const Exprs columns = columnsOf(*child);
  Exprs keys;
  for (const idx_t column : copy.partition_columns) keys.push_back(columns[column]->Copy());
  if (!flow->hashKeysAmong(keys)) return cutter.cutByHash(child, *flow, keys);
  write.numberTasks = !replacesByName;
  flow->branches[0].splitsSkew =
      write.numberTasks && !isSmallForTable && Input::from(*child) && !cutter.context().settings.partitions;
  return flow;
}

}  // namespace bobbin
