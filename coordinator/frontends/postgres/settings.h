#pragma once

#include "protocol/job_spec.h"

namespace bobbin::postgres {

/// The settings that a connection keeps itself: PostgreSQL's, `bobbin.*`, and any other name with a dot. The rest are
/// DuckDB's, which its planner keeps. A copy is a snapshot. Names are in any case. Calls throw a SqlError or a
/// UsageError.
class Settings {
 public:
  static constexpr const char* kTimeZone = "TimeZone";

  /// `fixed` are those that the login decides.
  explicit Settings(StringMap fixed) : fixed_(std::move(fixed)) {}

  static bool has(std::string_view name);
  /// No value stands for the one at login. A local one lasts until `endTransaction`.
  void set(std::string_view name, const std::optional<std::string>& value, bool isLocal);
  void resetAll();
  void keepAsDefaults() { atLogin_ = session_; }
  void endTransaction() { local_.clear(); }

  std::string get(const std::string& name) const;
  std::vector<ClientSetting> all() const;
  /// Those of which a client is told.
  StringMap reported() const;
  /// Without their `bobbin.`.
  StringMap forJob() const;
  std::optional<Duration> statementTimeout() const;

 private:
  /// Those that have been set.
  StringMap given() const;

  StringMap fixed_;
  StringMap atLogin_;
  StringMap session_;
  StringMap local_;
};

}  // namespace bobbin::postgres
