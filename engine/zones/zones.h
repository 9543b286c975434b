#pragma once

#include <string_view>

namespace bobbin {

/// Has the ICU inside DuckDB use the time zones that are built into this program. Call it before DuckDB is opened.
void useCurrentZones();

/// The release of the IANA database that they come from, such as "2026c".
std::string_view zoneDataVersion();

}  // namespace bobbin
