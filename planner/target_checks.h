#pragma once

#include "engine/file_reads.h"
#include "protocol/planning.h"
#include "storage/storage.h"

// What is asked of a target once a COPY's files are staged, and before they are published.
namespace bobbin {

/// Takes out of `reads` what lies in `target`, with links resolved as they are in that.
FileReads takeReadsWithin(FileReads& reads, const string& target);

/// Throws a conflict if what the commit replaces is no longer as `reads` saw it. Otherwise has the commit check that
/// it is still so.
void guardAgainstLostUpdate(Storage& storage, const FileReads& reads, CommitSpec& commit);

/// For a commit that keeps some of the target's files. Refuses a second layout of partitions, and warns of files
/// that the user may think replaced. `replacesByName` is for OVERWRITE_OR_IGNORE.
void checkKeptFiles(Storage& storage, const FileReads& reads, const CommitSpec& commit, bool replacesByName);

}  // namespace bobbin
