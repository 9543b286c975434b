#pragma once

#include <map>

#include "conf/config.h"

namespace bobbin {

class Job;

/// Jobs by their order of submission.
using JobLine = std::map<uint64_t, Job*>;

/// One user's part of a queue.
struct UserShare {
  JobLine waiting;
  uint32_t runningJobs = 0;
  uint32_t cores = 0;
};

/// One configured queue. Its jobs keep these books, so that no decision has to look at those that wait.
struct JobQueue {
  const QueueConfig& config;
  JobLine waiting;
  /// What counts towards `max_running_jobs` and `max_cores`.
  uint32_t runningJobs = 0;
  uint32_t cores = 0;
  std::map<std::string, UserShare> users;
};

}  // namespace bobbin
