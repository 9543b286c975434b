#pragma once

#include <dlfcn.h>

#include <utility>

namespace bobbin {

/// Declares that this program defines a function of libduckdb anew. The library calls its own functions through its
/// symbol table, where a definition that the program exports comes first; engine/BUILD.bazel lists the exports.
///
/// Define each at namespace scope, which adds it to those that `requireCorrectedDuckDb` checks. Any thread may read it.
class Override {
 public:
  /// `symbol` is the function's mangled name.
  explicit Override(const char* symbol) noexcept
      : symbol_(symbol), original_(dlsym(RTLD_NEXT, symbol)), next_(std::exchange(first_, this)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;

  static const Override* first() { return first_; }
  const Override* next() const { return next_; }

  const char* symbol() const { return symbol_; }
  /// The library's own definition, or null if it has none.
  void* originalAddress() const { return original_; }

 private:
  static inline const Override* first_ = nullptr;

  const char* const symbol_;
  void* const original_;
  const Override* const next_;
};

/// An override that can call the library's definition. A method takes `this` first.
template <typename Function>
class OverrideOf : public Override {
 public:
  using Override::Override;

  Function* original() const { return reinterpret_cast<Function*>(originalAddress()); }
};

}  // namespace bobbin
