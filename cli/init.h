#pragma once

#include "common/file.h"

namespace bobbin {

/// Writes a coordinator's YAML, its agents' YAML and a secret, for a coordinator at `host`. Replaces nothing.
void initCluster(const fs::path& directory, const std::string& host);

}  // namespace bobbin
