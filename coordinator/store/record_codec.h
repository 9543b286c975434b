#pragma once

#include "coordinator/core/journal_record.h"

// Journal records as `capnp/journal.capnp` stores them.
namespace bobbin {

std::string encodeRecord(const JournalRecord& record);
JournalRecord decodeRecord(std::string_view bytes);
/// Reads a record of format 1 as its counterpart in format 2.
JournalRecord decodeFormat1Record(std::string_view bytes);

}  // namespace bobbin
