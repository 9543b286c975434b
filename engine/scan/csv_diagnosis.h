#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/scan/text_columns.h"

namespace bobbin {

/// Takes the start of a file.
std::vector<Untidiness> diagnoseCsv(std::string_view start, bool isWholeFile);

}  // namespace bobbin
