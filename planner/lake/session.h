#pragma once

#include "engine/engine.h"
#include "planner/lake/scans.h"
#include "protocol/planning.h"

namespace bobbin::lake {

/// What a planner keeps for Iceberg tables, and what its latest statement has done to them. For one thread.
class Session {
 public:
  struct Statement {
    JobId job;
    /// Whether it ran before, under another version, so that its writes have landed.
    bool isRepeat = false;
    /// Whether a BEGIN has come before it.
    bool isInBlock = false;
    /// Whether it ends its transaction, though more may follow in an implicit one.
    bool commitsAtOnce = false;
    std::optional<CommitSpec> stagedFiles;
  };

  Session(Engine& engine, const PlannerBoot& boot);

  /// Goes on with a transaction that has made these changes, or begins one if there are none.
  void resume(const string& changes);
  /// False if the statement is to skip its write. Throws if it may neither make nor skip it.
  bool mayWrite() const;
  /// Puts in the outcome what there is to publish. Returns the changes of the transaction, if that goes on.
  string finish(StatementOutcome& outcome, bool endsTransaction);
  bool hasWrites() const { return transaction_ && transaction_->changes().writes(); }

  bool hasCatalog() const { return transaction_ != nullptr; }
  /// Throws if there is no catalog.
  Transaction& transaction();
  Scans& scans() { return scans_; }

  Statement statement;

 private:
  Engine& engine_;
  const std::unique_ptr<Transaction> transaction_;
  Scans scans_;
  bool isFirstOfTransaction_ = true;
};

}  // namespace bobbin::lake
