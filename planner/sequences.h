#pragma once

#include "planner/plan_runner.h"

namespace duckdb {
class SequenceCatalogEntry;
}

namespace bobbin {

/// A session's sequences live in the planner's catalog, and no runner has them.
class Sequences {
 public:
  struct Position {
    EntryName sequence;
    uint64_t uses = 0;
    int64_t lastValue = 0;

    BOBBIN_FIELDS(Position, sequence, uses, lastValue)
  };

  explicit Sequences(ClientContext& context) : context_(context) {}

  static bool areCalledBy(LogicalOperator& plan);
  bool exist() const;

  /// Rids an optimised plan of `nextval` and `currval`, by running what lies below them. Where a projection draws once
  /// for each row, a range of values is reserved for the cluster to hand out. Any other operator runs here.
  void draw(PlanRunner& runner, duckdb::Binder& binder, Plan& plan);

  /// Of the sequences that were drawn from since the last call.
  vector<Position> takePositions();
  void replay(const vector<Position>& positions);

 private:
  ClientContext& context_;
  std::map<string, EntryName> drawnFrom_;
};

}  // namespace bobbin
