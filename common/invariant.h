#pragma once

#include <source_location>
#include <stdexcept>

namespace bobbin {

/// A bug in Bobbin, found before it could do harm.
class BrokenInvariant : public std::logic_error {
 public:
  BrokenInvariant(const char* claim, const std::source_location& where);
};

/// States what the code around it relies on. It is checked in every build, so `holds` must be cheap to compute.
inline void invariant(bool holds, const char* claim, std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    throw BrokenInvariant(claim, where);
  }
}

}  // namespace bobbin
