#pragma once

#include "coordinator/store/database.h"

// The tables of `journal.sqlite`, and the steps from each released format to the next.
namespace bobbin {

constexpr uint32_t kJournalFormat = 4;

/// Brings a database of an earlier format, or an empty one of format 0, up to date. A crash leaves it as it was.
void migrateJournal(Database& database, uint32_t format);

}  // namespace bobbin
