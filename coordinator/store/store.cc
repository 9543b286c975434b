#include "coordinator/store/store.h"

#include "common/file.h"
#include "coordinator/store/status_json.h"

namespace bobbin {

FinishedJob toFinishedJob(const JobStatus& status) {
  // A connection's rows go to its client, and are not kept.
  const fs::path result = status.connection.empty() ? status.resultPath : "";
  return {dumpJson(summaryJson(status)), dumpJson(detailJson(status)), result.filename()};
}

}  // namespace bobbin
