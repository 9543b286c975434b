#pragma once

namespace bobbin {

/// Throws a UsageError unless libduckdb is the build that this program was built with, and its calls of each overridden
/// function arrive in this program. Either miss would give wrong answers with no other sign.
///
/// It only reads the loader's tables and opens no database, so a daemon may call it. Thread-safe.
void requireCorrectedDuckDb();

}  // namespace bobbin
