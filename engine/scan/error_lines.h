#pragma once

#include "engine/job_file_system.h"

namespace bobbin {

/// A reader counts lines from the start of its fragment. This makes its message name the line in the whole file.
string withLineInWholeFile(string message, const vector<Fragment>& fragments, JobFileSystem& files);

}  // namespace bobbin
