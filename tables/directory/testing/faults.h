#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace bobbin {

enum class FaultKind : uint8_t {
  Once,         ///< The call fails.
  LostReply,    ///< The call takes effect, and fails.
  ShortOutage,  ///< It and the next few fail.
  LongOutage,   ///< It and all others fail, for several publications.
  Broken,       ///< It fails whenever it is made again, until the faults are mended.
  Refused,      ///< Likewise, with an error that says that waiting will not help.
  CrashBefore,
  CrashAfter,
};

constexpr std::array kEveryFaultKind{FaultKind::Once,        FaultKind::LostReply, FaultKind::ShortOutage,
                                     FaultKind::LongOutage,  FaultKind::Broken,    FaultKind::Refused,
                                     FaultKind::CrashBefore, FaultKind::CrashAfter};

/// No `std::exception`, so that it passes every handler as the end of the process would.
struct Crash {};

/// Counts the calls that a test double gets, and fails those that a test has chosen. For one thread.
class Faults {
 public:
  /// `fail` throws the double's own kind of error, for a refusal or for a failure that may pass.
  explicit Faults(std::function<void(const std::string& call, bool refuses)> fail) : fail_(std::move(fail)) {}

  /// `at` counts from the next call.
  void add(FaultKind kind, size_t at) { planned_.push_back({kind, calls_.size() + at}); }
  /// Refuses every call whose description starts so.
  void refuse(const std::string& start) { refusedStarts_.push_back(start); }
  void mend() {
    planned_.clear();
    refusedStarts_.clear();
  }

  const std::vector<std::string>& calls() const { return calls_; }
  void forgetCalls() { calls_.clear(); }

  void run(const std::string& call, const std::function<void()>& effect) {
    calls_.push_back(call);
    for (const std::string& start : refusedStarts_) {
      if (call.starts_with(start)) fail_(call, true);
    }
    const auto fault = std::ranges::find_if(planned_, [&](const Planned& each) { return hitsLastCall(each); });
    if (fault == planned_.end()) return effect();
    if (fault->kind == FaultKind::LostReply || fault->kind == FaultKind::CrashAfter) effect();
    if (fault->kind == FaultKind::CrashBefore || fault->kind == FaultKind::CrashAfter) throw Crash();
    fail_(call, fault->kind == FaultKind::Refused);
  }

 private:
  struct Planned {
    FaultKind kind;
    size_t at;
  };

  bool hitsLastCall(const Planned& fault) const {
    constexpr size_t kShortOutageCalls = 5;
    const size_t now = calls_.size() - 1;
    if (now < fault.at) return false;
    switch (fault.kind) {
      case FaultKind::ShortOutage:
        return now < fault.at + kShortOutageCalls;
      case FaultKind::LongOutage:
        return true;
      case FaultKind::Broken:
      case FaultKind::Refused:
        return calls_[now] == calls_[fault.at];
      default:
        return now == fault.at;
    }
  }

  const std::function<void(const std::string&, bool)> fail_;
  std::vector<Planned> planned_;
  std::vector<std::string> refusedStarts_;
  std::vector<std::string> calls_;
};

}  // namespace bobbin
