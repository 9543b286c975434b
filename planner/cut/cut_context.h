#pragma once

#include "engine/engine.h"
#include "protocol/job_spec.h"
#include "protocol/planning.h"

namespace bobbin {

/// The planner's view of the coordinator, or of a dry run that stands in for it.
class Cluster {
 public:
  virtual ~Cluster() = default;

  /// `estimate` is what a dry run takes for the block's measured output.
  virtual void submit(BlockSpec block, const BlockOutput& estimate) = 0;
  /// Blocks until the block has run.
  virtual BlockOutput await(BlockId block) = 0;
  /// Has the directory removed when the job ends, however it ends.
  virtual void registerStaging(const StagingDirectory& directory) = 0;
  virtual bool isDryRun() const = 0;
  /// Told before a step that cannot be taken back, and that blocks will follow.
  virtual void expectWork() {}
};

/// What cutting one statement works with.
struct CutContext {
  /// Data this small is cheaper to read again, or in one task, than to spread.
  static constexpr uint64_t kSmallBytes = kMiB;

  Engine& engine;
  duckdb::Binder& binder;
  Cluster& cluster;
  const JobSettings& settings;
  StatementContext statement;
  SessionState session;
  /// Whether that holds of the whole statement, and so of its blocks, even those of which it cannot be told alone.
  bool isDeterministic = false;

  /// About a second of work, which is what a lost container costs.
  uint64_t largestTask() const { return 128 * kMiB * statement.containerCores; }
  ClientContext& client() const { return engine.context(); }
  /// Whether the job's settings ask for exchanges even where they could be avoided.
  bool wantsExchanges() const {
    return settings.partitions || settings.broadcastThreshold.value_or(kSmallBytes) < kSmallBytes;
  }
};

}  // namespace bobbin
