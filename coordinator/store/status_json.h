#pragma once

#include "common/json.h"
#include "coordinator/core/resource_manager.h"
#include "coordinator/core/status.h"

// The objects of the REST API. Fields may be added, never changed: scripts parse them and the history stores them.
namespace bobbin {

Json summaryJson(const JobStatus& job);
Json detailJson(const JobStatus& job);
Json toJson(const Node& node, bool drained);
Json toJson(const Container& container);

}  // namespace bobbin
