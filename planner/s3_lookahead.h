#pragma once

#include "engine/job_file_system.h"

namespace bobbin {

/// Has the patterns on S3 listed at once that a statement names, together with the definitions that lead up to it.
/// Only the last statement of such a run can write, so none sees a listing from before the script's own writes.
class S3Lookahead {
 public:
  S3Lookahead() = default;
  explicit S3Lookahead(std::vector<std::string> statements) : statements_(std::move(statements)) {}

  void before(size_t statement, JobFileSystem& files);

 private:
  std::vector<std::string> statements_;
  /// The statements from `next_` to before `end_` have had their patterns listed.
  size_t next_ = 0;
  size_t end_ = 0;
};

}  // namespace bobbin
