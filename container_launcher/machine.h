#pragma once

#include <optional>

#include "common/file.h"
#include "protocol/cluster.h"

namespace bobbin {

struct OwnCgroup {
  fs::path directory;
  /// Version 2.
  bool unified = false;
};

/// Where this process is in the hierarchy that has `controller`.
std::optional<OwnCgroup> findOwnCgroup(std::string_view controller);

/// The cores that the machine and this process's cgroup allow, and four fifths of the memory: the rest is for the
/// daemons and the page cache.
Resources machineResources();

}  // namespace bobbin
