#pragma once

#include "engine/duck.h"

// DuckDB often answers an untidy CSV or JSON file with an error about something else, such as `sum(VARCHAR)`, or reads
// its dates as text without a word. These look at the start of the file, and name the true cause.
namespace bobbin {

class JobFileSystem;

/// For the end of an error message: what is untidy in the first few of the files that the statement has opened.
string hintsOnUntidyFiles(JobFileSystem& files);

/// Warns of each column of numbers or dates that the scan reads, and has guessed to be text.
void warnOfTextColumns(ClientContext& context, LogicalGet& scan);

}  // namespace bobbin
