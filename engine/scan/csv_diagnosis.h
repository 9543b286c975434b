#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bobbin {

/// DuckDB often answers an untidy CSV file with an error about something else, such as `sum(VARCHAR)`. Given the start
/// of a file, this names what is untidy in it, each finding with the reader option that mends it.
std::vector<std::string> diagnoseCsv(std::string_view start, bool isWholeFile);

}  // namespace bobbin
