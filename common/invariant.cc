#include "common/invariant.h"

#include <fmt/format.h>

namespace bobbin {

BrokenInvariant::BrokenInvariant(const char* claim, const std::source_location& where)
    : std::logic_error(fmt::format("a bug in Bobbin: {}:{} expects that {}", where.file_name(), where.line(), claim)) {}

}  // namespace bobbin
