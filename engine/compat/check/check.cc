#include "engine/compat/check/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/core/demangle.hpp>

#include "common/error.h"
#include "common/version.h"
#include "engine/compat/check/expected_build.h"
#include "engine/compat/check/loaded_library.h"
#include "engine/compat/check/override.h"

namespace bobbin {
namespace {

constexpr std::string_view kExpected = kExpectedDuckDbBuild;
static_assert(kExpected.substr(0, kExpected.find(' ')) == kDuckDbVersion, "common/version.h names another DuckDB");

/// Why the library's calls do not reach the override, or null if they do.
const char* flawOf(const Override& function, const LoadedObject& library, const LoadedObject& program) {
  if (!library.holds(function.originalAddress())) return "the function to correct is not the library's";
  const std::vector<const void*> targets = library.targetsOfReferencesTo(function.originalAddress());
  if (targets.empty()) return "the library never calls it through its symbol table";
  if (!program.holds(dlsym(RTLD_DEFAULT, function.symbol()))) return "the program does not export it";
  const bool bindsToItself = library.prefersOwnSymbols() || std::ranges::count(targets, function.originalAddress()) > 0;
  return bindsToItself ? "the library binds its calls to itself" : nullptr;
}

}  // namespace

void requireCorrectedDuckDb() {
  const LoadedObject library = loadedDuckDb();
  if (const std::string build = loadedDuckDbBuild(); build != kExpected) {
    throw UsageError(
        fmt::format("Bobbin was built for DuckDB {}, but has loaded {} from {}; check LD_LIBRARY_PATH and "
                    "LD_PRELOAD, or install Bobbin again",
                    kExpected, build, library.path()));
  }
  const LoadedObject program(reinterpret_cast<const void*>(&flawOf));
  for (const Override* function = Override::first(); function; function = function->next()) {
    if (const char* flaw = flawOf(*function, library, program)) {
      throw UsageError(fmt::format("Bobbin's correction of {} in {} is not in effect, so answers could be wrong: {}",
                                   boost::core::demangle(function->symbol()), library.path(), flaw));
    }
  }
}

}  // namespace bobbin
