#pragma once

#include "engine/duck.h"

// DuckDB often answers an untidy CSV or JSON file with an error about something else, such as `sum(VARCHAR)`, or reads
// its dates as text without a word. These look at the start of the file, and name the true cause.
namespace bobbin {

class JobFileSystem;

/// For the end of an error message: what is untidy in the first few of the files that the statement has opened.
string hintsOnUntidyFiles(JobFileSystem& files);

/// Warns of what changes the scan's rows without failing it, such as numbers or dates that it has guessed to be text.
void warnOfUntidyFile(ClientContext& context, LogicalGet& scan);

}  // namespace bobbin
