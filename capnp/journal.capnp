@0xc52d8f17b9e6a304;
# The records of a running job in the coordinator's journal, replayed in order after a restart.
# This is a stored format: fields may be added but never changed.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("bobbin::wire");
using Base = import "base.capnp";
using Planner = import "planner.capnp";

struct JournalRecord {
  union {
    statementBegun :group {
      context @0 :Planner.StatementContext;
      sql @1 :Text;
    }
    blockAdded @2 :Planner.BlockSpec;
    blocksDropped @3 :UInt32;  # This block and all later ones.
    sinkChosen :group {
      attempt @4 :Base.AttemptId;
      node @5 :Text;
      storageId @6 :Text;
      fingerprint @7 :UInt64;
      stats @8 :Base.TaskStats;
      attempts @9 :UInt32;
      partitionBytes @10 :List(UInt64);
    }
    sinkInvalidated @11 :Base.AttemptId;
    blockMeasured @12 :Planner.BlockOutput;
    staging @13 :Text;
    statementDecided @14 :Planner.StatementOutcome;  # Its commit, if any, must now be published.
    commitPublished @15 :Void;
    ending :group {
      failed @16 :Bool;
      failure @17 :Base.Failure;
    }
  }
}
