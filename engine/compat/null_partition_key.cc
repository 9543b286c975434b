#include "duckdb/common/hive_partitioning.hpp"
#include "engine/compat/check/override.h"

namespace duckdb {

const bobbin::OverrideOf<void(HivePartitionedColumnData*, PartitionedColumnDataAppendState&, DataChunk&)> kHiveIndices(
    "_ZN6duckdb25HivePartitionedColumnData23ComputePartitionIndicesERNS_32PartitionedColumnDataAppendStateERNS_"
    "9DataChunkE");

/// `PARTITION_BY` reads a chunk's first string even when that is NULL, and its bytes are left over from anything.
void HivePartitionedColumnData::ComputePartitionIndices(PartitionedColumnDataAppendState& state, DataChunk& input) {
  for (const idx_t column : group_by_columns) {
    Vector& keys = input.data[column];
    if (keys.GetType().InternalType() != PhysicalType::VARCHAR || input.size() == 0) continue;
    UnifiedVectorFormat format;
    keys.ToUnifiedFormat(input.size(), format);
    const idx_t first = format.sel->get_index(0);
    if (!format.validity.RowIsValid(first)) UnifiedVectorFormat::GetDataNoConst<string_t>(format)[first] = string_t("");
  }
  kHiveIndices.original()(this, state, input);
}

}  // namespace duckdb
