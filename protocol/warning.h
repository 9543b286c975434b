#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace bobbin {

/// Something that a job did, or left out, which its user may not expect. `docs/sql.md` lists the codes.
struct Warning {
  std::string code;
  std::string message;

  bool operator==(const Warning&) const = default;
};

/// A job's warnings, in the order of their coming. It stays small however many files or tasks give one.
class WarningList {
 public:
  static constexpr ptrdiff_t kMostOfOneCode = 20;

  /// False if that changed nothing.
  bool add(const Warning& warning) {
    const ptrdiff_t alike = std::ranges::count(all_, warning.code, &Warning::code);
    if (alike > kMostOfOneCode || std::ranges::count(all_, warning) > 0) return false;
    all_.push_back(warning);
    if (alike == kMostOfOneCode) all_.back().message = "more warnings of this kind are left out";
    return true;
  }

  const std::vector<Warning>& all() const { return all_; }

 private:
  std::vector<Warning> all_;
};

}  // namespace bobbin
