#pragma once

#include <vector>

#include "storage/storage.h"

// Finds where records begin in a text file, about `spacing` bytes apart. The start of the file is not listed.
namespace bobbin {

struct RecordStart {
  uint64_t offset = 0;
  /// For CSV only. A line feed within quotes does not count, as in DuckDB's messages.
  uint64_t linesBefore = 0;
};

std::vector<RecordStart> splitLines(ObjectReader& file, uint64_t spacing);

struct CsvSyntax {
  char delimiter = ',';
  /// NUL if nothing is quoted.
  char quote = '"';
  /// How many lines, blank ones apart, the title and the header can take.
  uint64_t leadingLines = 1;
};

/// Reads the whole file, since only that proves a line feed to be outside quotes. From the first quote that breaks
/// RFC 4180 on, nothing can be proven and nothing is split.
std::vector<RecordStart> splitCsv(ObjectReader& file, uint64_t spacing, CsvSyntax syntax);

/// In JSON Lines, the line of the value with this number among those from `begin` on. Both count from 1.
uint64_t lineOfValue(ObjectReader& file, uint64_t begin, uint64_t number);

}  // namespace bobbin
