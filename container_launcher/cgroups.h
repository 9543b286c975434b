#pragma once

#include <list>

#include "container_launcher/machine.h"

namespace bobbin {

/// Memory cgroups for containers, below the agent's own. They are reused, since the kernel keeps a removed one for
/// as long as any page that it cached. Failures throw a `std::runtime_error`.
class Cgroups {
 public:
  struct Group {
    fs::path directory;
    uint64_t limit = 0;
    uint64_t oomKills = 0;
    bool inUse = false;
  };

  /// Throws where the agent may not make them. Call before starting any child.
  Cgroups();
  ~Cgroups();

  Group& acquire(uint64_t limit);
  /// Returns whether the kernel killed its process for memory.
  bool release(Group& group);
  /// Where a process that has one thread writes 0 to join the group.
  fs::path joinFile(const Group& group) const;
  const char* version() const { return own_.unified ? "cgroup v2" : "cgroup v1"; }

 private:
  fs::path makeDirectory(std::string_view suffix) const;
  void removeThoseOfDeadAgents() const;
  void delegateMemory() const;

  OwnCgroup own_;
  std::list<Group> groups_;
  uint64_t made_ = 0;
};

}  // namespace bobbin
