#pragma once

#include "coordinator/core/status.h"

namespace bobbin {

/// How far a job has got through its script.
///
/// When another version of Bobbin or DuckDB takes over, the plans and tables are void and the script is rewound. The
/// statements up to its last published commit are then repeats: they only rebuild the session, and must give it what
/// they gave it the first time.
class ScriptProgress {
 public:
  void setLength(uint32_t statements) { length_ = statements; }
  void begin(const StatementBegun& begun);
  /// Why the next statement, which ended like this, cannot stand in for its first run; nothing if it can.
  std::optional<Failure> checkRepeat(const StatementOutcome& outcome) const;
  void finish(const StatementOutcome& outcome);
  void forgetUnfinished() { statements_.resize(finished_); }
  void rewind();

  /// Unknown until the script has been parsed.
  std::optional<uint32_t> length() const { return length_; }
  uint32_t nextIndex() const { return finished_; }
  bool isComplete() const { return length_ == finished_; }
  bool isRepeating() const { return finished_ < throughLastCommit_; }
  bool hasPublished() const { return throughLastCommit_ > 0; }
  /// The statements that have begun.
  const std::vector<StatementStatus>& statements() const { return statements_; }

 private:
  std::optional<uint32_t> length_;
  uint32_t finished_ = 0;
  uint32_t throughLastCommit_ = 0;
  std::vector<StatementStatus> statements_;
  /// Which files the first run of each finished statement read: see `StatementOutcome`.
  std::vector<std::string> inputsDigests_;
};

}  // namespace bobbin
