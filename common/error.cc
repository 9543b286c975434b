#include "common/error.h"

#include <cerrno>
#include <new>
#include <system_error>

namespace bobbin {

const char* errorCode(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::User:
      return "USER_ERROR";
    case ErrorKind::OutOfMemory:
      return "OUT_OF_MEMORY";
    case ErrorKind::OutputLost:
      return "OUTPUT_LOST";
    case ErrorKind::FetchFailed:
      return "FETCH_FAILED";
    case ErrorKind::Disk:
    case ErrorKind::DiskFull:
      return "DISK_ERROR";
    case ErrorKind::ContainerLost:
      return "CONTAINER_LOST";
    case ErrorKind::Killed:
      return "KILLED";
    case ErrorKind::Timeout:
      return "TIMEOUT";
    case ErrorKind::NoResources:
      return "NO_RESOURCES";
    case ErrorKind::NotReproducible:
      return "NOT_REPRODUCIBLE";
    case ErrorKind::Conflict:
      return "CONFLICT";
    case ErrorKind::Internal:
      break;
  }
  return "INTERNAL_ERROR";
}

Failure toFailure(const std::exception& error, ErrorKind otherwise) {
  if (const auto* typed = dynamic_cast<const Error*>(&error)) return typed->failure();
  if (dynamic_cast<const std::bad_alloc*>(&error)) return {ErrorKind::OutOfMemory, "an allocation failed"};
  return {otherwise, error.what()};
}

void throwErrno(const std::string& action) { throw std::system_error(errno, std::generic_category(), action); }

}  // namespace bobbin
