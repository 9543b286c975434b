#include "duckdb/common/radix_partitioning.hpp"
#include "engine/compat/check/override.h"

namespace duckdb {

const bobbin::OverrideOf<void(RadixPartitionedTupleData*, PartitionedTupleDataAppendState&, DataChunk&,
                              const SelectionVector&, idx_t)>
    kRadixIndices(
        "_ZN6duckdb25RadixPartitionedTupleData23ComputePartitionIndicesERNS_31PartitionedTupleDataAppendStateERNS_"
        "9DataChunkERKNS_15SelectionVectorEm");

/// The library leaves the indices marked constant after a chunk with a constant key, and then puts all of a later chunk
/// in its first row's partition. A join that spills loses matches, and an aggregate on 2 to 4 threads repeats groups.
void RadixPartitionedTupleData::ComputePartitionIndices(PartitionedTupleDataAppendState& state, DataChunk& input,
                                                        const SelectionVector& append_sel, const idx_t append_count) {
  state.partition_indices.SetVectorType(VectorType::FLAT_VECTOR);
  kRadixIndices.original()(this, state, input, append_sel, append_count);
}

}  // namespace duckdb
