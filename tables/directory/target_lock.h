#pragma once

#include "tables/directory/file_calls.h"

namespace bobbin {

/// Keeps the commits of other clusters off one local target, where the file system has locks. It is a file beside the
/// target, since the target itself gets replaced and NFS shares no lock on a directory. For one thread.
class TargetLock {
 public:
  /// Never waits: throws if another commit has the lock.
  TargetLock(FileCalls& files, const fs::path& target);

  /// Removes the file. Without this the lock ends all the same, and the next commit to the target finds the file.
  void release();

 private:
  FileCalls& files_;
  const fs::path path_;
  Fd file_;
};

}  // namespace bobbin
