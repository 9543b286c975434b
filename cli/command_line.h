#pragma once

#include "cli/terminal.h"

namespace bobbin {

/// Parses the arguments and runs the command. Failures of the command itself are thrown.
Exit runCommandLine(int argc, char** argv);

}  // namespace bobbin
