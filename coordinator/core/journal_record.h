#pragma once

#include <variant>

#include "protocol/job_spec.h"
#include "protocol/planning.h"

// A running job's history, from which a restarted coordinator rebuilds it. Any prefix of it is consistent.
namespace bobbin {

struct StatementBegun {
  StatementContext context;
  std::string sql;
};

struct BlocksDropped {
  BlockId first = 0;
};

/// The attempt whose output stands for a task.
struct ChosenSink {
  AttemptId attempt;
  NodeName node;
  std::string storageId;
  uint64_t fingerprint = 0;
  TaskStats stats;
};

struct SinkChosen {
  ChosenSink sink;
  /// How many attempts the task had had.
  uint32_t attempts = 0;
  std::vector<uint64_t> partitionBytes;
};

struct SinkInvalidated {
  AttemptId attempt;
};

struct JobEnding {
  std::optional<Failure> failure;
};

using JournalRecord = std::variant<StatementBegun, BlockSpec, BlocksDropped, SinkChosen, SinkInvalidated, BlockOutput,
                                   StagingDirectory, StatementOutcome, CommitPublished, JobEnding>;

struct AcceptedJob {
  JobId id;
  JobSpec spec;
  WallMicros submittedAt = 0;
};

struct JournaledJob {
  AcceptedJob job;
  std::vector<JournalRecord> records;
};

}  // namespace bobbin
