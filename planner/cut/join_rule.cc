#include <fmt/format.h>

#include <numeric>

#include "common/invariant.h"
#include "common/text.h"
#include "duckdb/common/enum_util.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "planner/cut/join_rewrites.h"
#include "planner/cut/key_filters.h"
#include "planner/cut/null_summary.h"
#include "planner/cut/rules.h"
#include "planner/cut/skew.h"

namespace bobbin {

using duckdb::JoinType;

namespace {

/// The equalities that both sides may be partitioned on.
JoinKeys keysOf(LogicalOperator& op) {
  JoinKeys keys;
  if (op.type != Op::LOGICAL_COMPARISON_JOIN && op.type != Op::LOGICAL_ASOF_JOIN) return keys;
  const auto& join = op.Cast<duckdb::LogicalComparisonJoin>();
  const auto matchesNulls = [](const duckdb::JoinCondition& condition) {
    return condition.comparison == ExpressionType::COMPARE_NOT_DISTINCT_FROM;
  };
  idx_t usable = join.conditions.size();
  if (join.join_type == JoinType::MARK && !needsNullSummary(op) &&
      !std::ranges::all_of(join.conditions, matchesNulls)) {
    // A correlated mark depends on whether its own group of the build side has a NULL, or any row.
    usable = join.mark_types.size() + 1 == join.conditions.size() ? join.mark_types.size() : 0;
  }
  for (const duckdb::JoinCondition& condition : std::span(join.conditions.data(), usable)) {
    if (condition.comparison != ExpressionType::COMPARE_EQUAL && !matchesNulls(condition)) continue;
    if (condition.left->IsVolatile() || condition.right->IsVolatile()) continue;
    keys.left.push_back(condition.left->Copy());
    keys.right.push_back(condition.right->Copy());
  }
  return keys;
}

Exprs pick(const Exprs& expressions, const std::vector<idx_t>& indexes) {
  Exprs picked;
  for (const idx_t index : indexes) picked.push_back(expressions[index]->Copy());
  return picked;
}

Input* exchangeIn(Plan& slot) { return Input::from(*slot, Input::Kind::Exchange); }

/// One pass of one join. The right side is the build side, which becomes the hash table, and the left one probes it.
class JoinRule {
 public:
  JoinRule(Cutter& cutter, Plan& slot)
      : cutter_(cutter),
        slot_(slot),
        join_(*slot),
        left_(join_.children[0]),
        right_(join_.children[1]),
        type_(joinTypeOf(join_)),
        keys_(keysOf(join_)) {}

  Spread apply() {
    const auto [held, isFirstPass] = cutter_.heldScans.try_emplace(&join_);
    if (isFirstPass) held->second = holdScans(join_, keys_);
    Spread build = visitSide(right_);
    if (build && !held->second.empty()) {
      if (needsMeasuring(*build) && !expectsClusteredProbe(*build, held->second)) {
        build = cutBuild(*build);
      } else {
        releaseScans(cutter_, held->second, keys_, exchangeIn(right_));
      }
    }
    const Spread probe = visitSide(left_);
    if (build && probe) return choose(*probe, *build);
    // Unless it might be joined where it lies, the build side can run while the probe side waits.
    if (build && needsMeasuring(*build) && (build->isSingle() || !build->groupedBy(keys_.right))) cutBuild(*build);
    return std::nullopt;
  }

 private:
  Spread visitSide(Plan& side) {
    Spread flow = cutter_.visit(side);
    // A rule below may have rebound the columns.
    keys_ = keysOf(join_);
    return flow;
  }

  /// Whether a task may see all of the right side and only some of the left: no right row is output on its own.
  bool canBroadcastRight() const { return type_ != JoinType::OUTER && !keepsRightOnly(); }
  bool canBroadcastLeft() const {
    return join_.type != Op::LOGICAL_ASOF_JOIN && (type_ == JoinType::INNER || keepsRightOnly());
  }
  bool keepsRightOnly() const {
    return type_ == JoinType::RIGHT || type_ == JoinType::RIGHT_SEMI || type_ == JoinType::RIGHT_ANTI;
  }
  bool ignoresBuildRepeats() const {
    return type_ == JoinType::SEMI || type_ == JoinType::ANTI || type_ == JoinType::MARK;
  }
  bool canSwap() const { return isRewritable(join_) && duckdb::HasInverseJoinType(type_); }
  bool isOverflowing(Plan& side) const { return exchangeIn(side) && overflows(cutter_.context(), *exchangeIn(side)); }
  bool needsMeasuring(const Flow& build) const { return !build.isRepeatable && !exchangeIn(right_); }

  bool expectsClusteredProbe(const Flow& build, const std::vector<Cutter::FilterTarget>& scans) const {
    return std::ranges::any_of(scans, [&](const Cutter::FilterTarget& target) {
      return target.drivesProbe && build.byRangesOf(*keys_.right[target.key]) &&
             target.scan->files->clustering(target.column);
    });
  }

  /// Hashed, since that costs little and serves a broadcast as well as a shuffle.
  Spread cutBuild(const Flow& build) {
    return keys_.right.empty()
               ? cutter_.cut(right_, build)
               : cutter_.cut(right_, build, Destination::hash(keys_.right, cutter_.partitionsFor(join_)));
  }

  Spread choose(const Flow& probe, const Flow& build) {
    if (probe.isSingle() && build.isSingle()) return broadcastRight(probe, build, "");
    if (ignoresBuildRepeats() && isRewritable(join_) && isOverflowing(right_) &&
        cutter_.reducedJoins.insert(&join_).second) {
      return dropBuildRepeats(cutter_, join_);
    }
    if (cutter_.scatteredJoins.contains(&join_))
      return shuffle(spreadEvenIfSmall(*left_, probe), inFittingTasks(*exchangeIn(right_)));
    if (!needsNullSummary(join_)) {
      if (Spread together = joinByRanges(probe, build)) return together;
      if (arePartitionedAlike(probe, build)) return joinPartitions(probe, build);
    }
    if (build.isRepeatable && canBroadcastRight()) return broadcastRight(probe, build, "");
    if (probe.isRepeatable && canBroadcastLeft()) {
      const bool swaps = canSwap() && !keys_.left.empty() && mayNotFit(build);
      return swaps ? swapSides(cutter_, slot_) : broadcastLeft(probe, build);
    }
    Input* measured = exchangeIn(right_);
    if (!measured && (canBroadcastRight() || !keys_.right.empty())) return cutBuild(build);
    if (canBroadcastRight() && (keys_.right.empty() || isWorthBroadcasting(probe, *measured))) {
      return broadcastRight(probe, Flow::whole({measured}, Order::None, false),
                            fmt::format("broadcast the join's build side of {} rows, {}", measured->rows(),
                                        formatBytes(measured->weight())));
    }
    if (needsNullSummary(join_) && !computeNullSummary(cutter_, join_)) return std::nullopt;
    if (!keys_.right.empty()) return shuffle(spreadEvenIfSmall(*left_, probe), spreadEvenIfSmall(*right_, build));
    if (!canBroadcastLeft())
      return cutter_.fallBack(join_, "JOIN_WITHOUT_EQUALITY", "a join of this type needs an equality to be spread");
    return exchangeIn(left_) ? broadcastLeft(Flow::whole({exchangeIn(left_)}, Order::None, false), build)
                             : cutter_.cut(left_, probe);
  }

  bool isWorthBroadcasting(const Flow& probe, const Input& build) const {
    const CutContext& context = cutter_.context();
    if (overflows(context, build)) return false;
    if (const auto& threshold = context.settings.broadcastThreshold)
      return *threshold > 0 && build.weight() <= *threshold;
    if (build.weight() <= CutContext::kSmallBytes) return true;
    // Only hashing it would show a hot key.
    if (build.hashKeys.empty() && hashTableBytes(build) > 2 * hashTableBudget(context)) return false;
    // Broadcasting builds the table once more for each further slot, and shuffling moves each probe row once.
    const uint64_t read = probe.rowsRead();
    const uint64_t probeRows =
        exchangeIn(left_) ? read : std::clamp<uint64_t>(left_->EstimateCardinality(context.client()), read / 8, read);
    return build.weight() <= context.statement.containerMemory / 16 &&
           build.rows() * (context.statement.slots - 1) <= probeRows;
  }

  /// Whether what the flow reads is too much for a hash table, if it all has one key.
  bool mayNotFit(const Flow& build) const {
    return std::ranges::any_of(build.branches, [&](const Branch& branch) {
      return !branch.drivers.empty() && hashTableBytes(*branch.drivers[0].input) > hashTableBudget(cutter_.context());
    });
  }

  Flow finish(Flow flow, const string& how, const string& decision) const {
    const string type = join_.type == Op::LOGICAL_CROSS_PRODUCT
                            ? "cross"
                            : duckdb::StringUtil::Replace(toLower(duckdb::EnumUtil::ToString(type_)), "_", " ");
    BlockGraph::Remarks& remarks = cutter_.graph().remarks(join_);
    remarks.label = fmt::format("{}{}{} join", flow.isSingle() ? "" : how + " ", type,
                                join_.type == Op::LOGICAL_ASOF_JOIN ? " asof" : "");
    remarks.decision = decision;
    flow.isRepeatable = flow.isRepeatable && !keys_.left.empty();
    for (Branch& branch : flow.branches) branch.isCostly |= keys_.left.empty() && type_ != JoinType::MARK;
    if (type_ != JoinType::INNER) return flow;
    // From here on, the two sides of each equality are the same key.
    for (KeyClass& key : flow.keys) {
      for (idx_t index = 0; index < keys_.left.size(); ++index) {
        const bool hasLeft = includes(key, *keys_.left[index]);
        const bool hasRight = includes(key, *keys_.right[index]);
        if (hasLeft && !hasRight) key.emplace_back(keys_.right[index]->Copy());
        if (hasRight && !hasLeft) key.emplace_back(keys_.left[index]->Copy());
      }
    }
    return flow;
  }

  Flow broadcastRight(Flow probe, const Flow& build, const string& decision) const {
    probe.share(build);
    return finish(std::move(probe), "broadcast", decision);
  }

  Flow broadcastLeft(const Flow& probe, Flow build) const {
    build.share(probe);
    return finish(unordered(std::move(build)), "broadcast", "broadcast the join's left side");
  }

  /// Gives each task the same share of both sides.
  Flow dealAlike(Flow probe, const Flow& build) const {
    invariant(probe.branches.size() == 1 && build.is(probe.branches[0].kind), "both sides are dealt out in one way");
    Branch& branch = probe.branches[0];
    std::ranges::copy(build.branches[0].drivers, std::back_inserter(branch.drivers));
    branch.isCostly |= build.branches[0].isCostly;
    probe.share(build);
    // A side's key is NULL, wherever it lies, in the rows that an outer join adds for the other.
    if (keepsRightOnly()) probe.keys = build.keys;
    if (type_ == JoinType::OUTER) probe.keys.clear();
    return unordered(std::move(probe));
  }

  Spread joinByRanges(const Flow& probe, const Flow& build) const {
    for (idx_t index = 0; index < keys_.left.size(); ++index) {
      const Spread right = build.byRangesOf(*keys_.right[index]);
      const Spread left = right ? probe.byRangesOf(*keys_.left[index]) : std::nullopt;
      if (left)
        return finish(dealAlike(*left, *right), "in-place",
                      "joined with no exchange, as both sides' files are clustered on the key");
    }
    return std::nullopt;
  }

  bool arePartitionedAlike(const Flow& probe, const Flow& build) const {
    if (!probe.hashKeysAmong(keys_.left) || !build.isHashed() || build.keys.size() != probe.keys.size() ||
        build.partitionCount() != probe.partitionCount())
      return false;
    for (idx_t position = 0; position < probe.keys.size(); ++position) {
      bool isPaired = false;
      for (idx_t index = 0; index < keys_.left.size(); ++index) {
        isPaired |=
            includes(probe.keys[position], *keys_.left[index]) && includes(build.keys[position], *keys_.right[index]);
      }
      if (!isPaired) return false;
    }
    return true;
  }

  Spread joinPartitions(const Flow& probe, const Flow& build) {
    const bool hasHotKey = std::ranges::any_of(build.branches[0].drivers, [&](const Branch::Driver& driver) {
      return overflows(cutter_.context(), *driver.input);
    });
    return hasHotKey && canSwap() ? makeBuildFit(probe, build) : dealPartitions(probe, build);
  }

  /// For a build side with a key that would not fit in memory. Each step but the last leads back to this rule.
  Spread makeBuildFit(const Flow& probe, const Flow& build) {
    // Only an exchange is measured, and gives the same rows to each of several tasks.
    if (!exchangeIn(right_)) return moveBuildTo(probe, build);
    if (!exchangeIn(left_)) return moveProbeTo(probe, build);
    if (canBroadcastLeft() && eachProducerFits(cutter_.context(), *exchangeIn(right_)))
      return dealPartitions(probe, build);
    if (!isOverflowing(left_)) return swapSides(cutter_, slot_);

    // Both sides have such a key, so one has to be divided: the one whose rows the join keeps.
    if (type_ == JoinType::OUTER) return splitFullJoin(cutter_, slot_);
    if (!canBroadcastLeft()) return swapSides(cutter_, slot_);
    // Once swapped, these can drop their build side's repeats, which as a rule leaves nothing to divide.
    const bool isSemiOrAnti = type_ == JoinType::RIGHT_SEMI || type_ == JoinType::RIGHT_ANTI;
    if (isSemiOrAnti && !cutter_.reducedJoins.contains(&join_)) return swapSides(cutter_, slot_);
    return cutter_.scatteredJoins.insert(&join_).second ? scatterBuild() : dealPartitions(probe, build);
  }

  /// A partition is divided by its producers, and these are too large. So the rows are hashed on all their columns,
  /// from where `shuffle` brings them back in small tasks.
  Spread scatterBuild() {
    constexpr uint64_t kMostScattered = 2048;
    Flow flow = inFittingTasks(*exchangeIn(right_));
    const uint64_t partitions = std::min(2 * flow.branches[0].fewestTasks, kMostScattered);
    flow.branches[0].splitsSkew = true;
    cutter_.graph().remarks(*right_).decision = "scattered a skewed build side, to divide it finely";
    return cutter_.cut(right_, flow, Destination::hash(columnsOf(*right_), static_cast<uint32_t>(partitions)));
  }

  Flow inFittingTasks(Input& exchange) const {
    Flow flow = Flow::spread(exchange);
    flow.branches[0].fewestTasks = 1 + hashTableBytes(exchange) / hashTableBudget(cutter_.context());
    return flow;
  }

  Flow dealPartitions(const Flow& probe, const Flow& build) const {
    Flow flow = dealAlike(probe, build);
    Branch& branch = flow.branches[0];
    const auto isWorthSplitting = [&](Plan& side) {
      return exchangeIn(side) && !cutter_.context().settings.partitions && isSkewed(*exchangeIn(side));
    };
    branch.splitsSkew = canBroadcastRight() && isWorthSplitting(left_);
    branch.splitsBuildSkew =
        canBroadcastLeft() && exchangeIn(left_) && (isWorthSplitting(right_) || isOverflowing(right_));
    // A key's rows then come out of several tasks.
    if (branch.splitsSkew || branch.splitsBuildSkew) flow.keys.clear();
    if (needsNullSummary(join_)) flow.share(addNullSummary(cutter_, join_));
    return finish(
        flow, "shuffled",
        exchangeIn(left_) ? "" : "no exchange for the join's probe side, which is already partitioned on the key");
  }

  Spread moveBuildTo(const Flow& probe, const Flow& build) {
    const Exprs keys = pick(keys_.right, probe.hashKeysAmong(keys_.left).value());
    return cutter_.cut(right_, build, Destination::hash(keys, probe.partitionCount()));
  }

  Spread moveProbeTo(const Flow& probe, const Flow& build) {
    const Exprs keys = pick(keys_.left, build.hashKeysAmong(keys_.right).value());
    return cutter_.cut(left_, probe, Destination::hash(keys, build.partitionCount()));
  }

  /// Moves whichever side is not yet partitioned like the other.
  Spread shuffle(const Flow& probe, const Flow& build) {
    if (arePartitionedAlike(probe, build)) return joinPartitions(probe, build);
    if (probe.hashKeysAmong(keys_.left)) return moveBuildTo(probe, build);
    if (build.hashKeysAmong(keys_.right)) return moveProbeTo(probe, build);
    const uint32_t partitions = cutter_.partitionsFor(join_);
    cutter_.cut(right_, build, Destination::hash(keys_.right, partitions));
    return cutter_.cut(left_, probe, Destination::hash(keys_.left, partitions));
  }

  Cutter& cutter_;
  Plan& slot_;
  LogicalOperator& join_;
  Plan& left_;
  Plan& right_;
  const JoinType type_;
  JoinKeys keys_;
};

}  // namespace

Spread spreadJoin(Cutter& cutter, Plan& slot) { return JoinRule(cutter, slot).apply(); }

}  // namespace bobbin
