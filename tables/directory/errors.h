#pragma once

#include <string>
#include <string_view>

#include "common/error.h"

// The reasons for abandoning a commit that read the same on every storage.
namespace bobbin {

/// A commit of mode Create found files in its target.
[[noreturn]] inline void throwTargetNotEmpty(const std::string& target) {
  throw Error(ErrorKind::User, "IO Error: Directory \"" + target +
                                   "\" is not empty! Enable the OVERWRITE, APPEND or REPLACE_PARTITIONS option");
}

[[noreturn]] inline void throwConflict(const std::string& target, const std::string& change) {
  throw Error(ErrorKind::Conflict, "\"" + target + "\" was not replaced, since someone else has written to it: " +
                                       change + ". Run the job again");
}

/// With the staging directory went all that says how far the commit had come.
[[noreturn]] inline void throwStagingGone(const std::string& staging) {
  throw Error(ErrorKind::User, "the staging directory \"" + staging +
                                   "\" was removed; if its commit had begun, what that published stays");
}

/// The content of the file `abandoned` in a staging directory, which makes a repeated commit give the same answer.
inline std::string encodeAbandonment(const Failure& cause) {
  if (cause.kind == ErrorKind::Conflict) return "conflict\n" + cause.message;
  return (cause.kind == ErrorKind::User ? "user\n" : "disk\n") + cause.message;
}

inline Failure decodeAbandonment(std::string_view text) {
  ErrorKind kind = text.starts_with("user\n") ? ErrorKind::User : ErrorKind::Disk;
  if (text.starts_with("conflict\n")) kind = ErrorKind::Conflict;
  return {kind, std::string(text.substr(text.find('\n') + 1))};
}

}  // namespace bobbin
