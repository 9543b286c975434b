#pragma once

#include "protocol/job_spec.h"

// A script's `$NAME`s. DuckDB's own lexer finds them, so none inside a string, a quoted name or a comment counts.
namespace bobbin {

/// Puts a string literal in the place of each. Unlike a prepared parameter, a literal is also allowed in a view and as
/// a file name. In a PREPARE, a name with no value is left for EXECUTE.
std::string bindParameters(const std::string& sql, const StringMap& parameters);

/// Those that are given, but that the script does not use.
std::vector<std::string> unusedParameters(const JobSpec& spec);

}  // namespace bobbin
