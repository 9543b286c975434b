#pragma once

#include "common/error.h"
#include "duckdb/common/error_data.hpp"
#include "engine/duck.h"

namespace bobbin {

/// DuckDB passes on only its own exceptions intact, so ours travel through it inside one.
[[noreturn]] void throwThroughDuckDb(const Failure& failure);

template <typename Work>
auto asDuckDbError(Work work) {
  try {
    return work();
  } catch (const Error& error) {
    throwThroughDuckDb(error.failure());
  } catch (const NetworkError& error) {
    throwThroughDuckDb({ErrorKind::Disk, error.what()});
  } catch (const std::system_error& error) {
    // No retry makes room in a target that is full, or opens one that is forbidden.
    const int code = error.code().value();
    const bool lasting =
        code == ENOSPC || code == EDQUOT || code == EACCES || code == EROFS || code == ENAMETOOLONG || code == ELOOP;
    throwThroughDuckDb({lasting ? ErrorKind::User : ErrorKind::Internal, error.what()});
  }
}

/// Types any exception from planning or running SQL. A position is shown within `script`.
Failure failureOf(const std::exception& error, const string& script);

/// Throws the error again with the file's name in it, if the file is to blame.
[[noreturn]] void rethrowNaming(const string& path, const std::exception& error);

}  // namespace bobbin
