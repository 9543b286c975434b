#include "coordinator/store/store.h"

#include "common/file.h"
#include "coordinator/store/status_json.h"

namespace bobbin {

FinishedJob toFinishedJob(const JobStatus& status) {
  return {dumpJson(summaryJson(status)), dumpJson(detailJson(status)), fs::path(status.resultPath).filename()};
}

}  // namespace bobbin
