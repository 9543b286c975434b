#pragma once

#include "planner/cut/flow.h"

// What measured sizes say about hot keys. These are estimates: they choose among plans that are all right.
//
// A hash join spills by dividing its keys, so all of one key's build rows must fit in memory at once. Probe rows
// stream, and cost only time.
namespace bobbin {

/// How large a hash table a task can hold without spilling.
uint64_t hashTableBudget(const CutContext& context);

/// About how large a hash table of all the input's rows is.
uint64_t hashTableBytes(const Input& input);

/// Whether a partition of the hashed exchange would keep its task busy for much longer than the others.
bool isSkewed(const Input& exchange);

/// The partitions of a hashed exchange whose hot keys would not fit in a hash table.
std::vector<uint32_t> overflowingPartitions(const CutContext& context, const Input& exchange);
/// Whether the input is a hashed exchange with such a partition.
bool overflows(const CutContext& context, const Input& input);

/// Whether all that any one task wrote to the exchange fits in a hash table.
bool eachProducerFits(const CutContext& context, const Input& exchange);

}  // namespace bobbin
