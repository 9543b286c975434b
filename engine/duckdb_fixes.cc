// Functions of libduckdb that this program overrides, because they give wrong answers. The library calls them through
// its symbol table, where the program's definition comes first. tests/test_duckdb_fixes.py shows whether a newer
// DuckDB still needs them.

#include <dlfcn.h>

#include "duckdb/common/radix_partitioning.hpp"

namespace duckdb {

/// DuckDB 1.4.3 leaves the indices marked constant after a chunk with a constant key, and then puts all of a later
/// chunk in its first row's partition. A join that spills loses matches, and an aggregate on 2 to 4 threads repeats
/// groups.
void RadixPartitionedTupleData::ComputePartitionIndices(PartitionedTupleDataAppendState& state, DataChunk& input,
                                                        const SelectionVector& append_sel, const idx_t append_count) {
  using Original =
      void(RadixPartitionedTupleData*, PartitionedTupleDataAppendState&, DataChunk&, const SelectionVector&, idx_t);
  static auto* const original = reinterpret_cast<Original*>(
      dlsym(RTLD_NEXT,
            "_ZN6duckdb25RadixPartitionedTupleData23ComputePartitionIndicesERNS_31PartitionedTupleDataAppendStateERNS_"
            "9DataChunkERKNS_15SelectionVectorEm"));
  state.partition_indices.SetVectorType(VectorType::FLAT_VECTOR);
  original(this, state, input, append_sel, append_count);
}

}  // namespace duckdb
