#pragma once

#include "coordinator/core/session.h"

namespace bobbin {

/// Finds the job that has filled a node's work disks, and makes that job alone pay: it leaves the node, or fails if it
/// has nowhere else to go. A disk that something other than Bobbin has filled is blamed on no job. Where an idle
/// connection holds more than any job, its tables leave the node instead, to be computed again when they are read.
///
/// Opens an alarm for each node that is short of space, and judges the alarms that are due. For every tick.
void relieveDiskPressure(Context& context, std::map<SessionId, Session>& sessions);

/// A task found the node's disk full, having written that much.
void noteFullDisk(const Job& job, const NodeName& node, uint64_t bytesOfAttempt);

/// Whether the cluster has any job but this.
bool hasNeighbours(const Job& job);

}  // namespace bobbin
