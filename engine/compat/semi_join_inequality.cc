#include "duckdb/execution/join_hashtable.hpp"
#include "engine/compat/check/override.h"

namespace duckdb {

const bobbin::OverrideOf<void(JoinHashTable::ScanStructure*, DataChunk&)> kNextRightSemiOrAntiJoin(
    "_ZN6duckdb13JoinHashTable13ScanStructure23NextRightSemiOrAntiJoinERNS_9DataChunkE");

/// After one match the library marks the key's other rows too, although they may fail the join's inequalities.
void JoinHashTable::ScanStructure::NextRightSemiOrAntiJoin(DataChunk& keys) {
  if (!ht.needs_chain_matcher) return kNextRightSemiOrAntiJoin.original()(this, keys);
  const auto* buildRows = FlatVector::GetData<data_ptr_t>(pointers);
  for (; !PointersExhausted(); AdvancePointers()) {
    const idx_t matches = ResolvePredicates(keys, chain_match_sel_vector, nullptr);
    // The flag that says "found" follows the row.
    for (idx_t match = 0; match < matches; ++match) buildRows[chain_match_sel_vector[match]][ht.tuple_size] = 1;
  }
  finished = true;
}

}  // namespace duckdb
