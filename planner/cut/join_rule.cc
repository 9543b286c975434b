#include <fmt/format.h>

#include <numeric>

#include "common/invariant.h"
#include "common/text.h"
#include "duckdb/common/enum_util.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "planner/cut/key_filters.h"
#include "planner/cut/null_summary.h"
#include "planner/cut/rules.h"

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
  JoinRule(Cutter& cutter, LogicalOperator& join)
      : cutter_(cutter),
        join_(join),
        left_(join.children[0]),
        right_(join.children[1]),
        type_(joinTypeOf(join)),
        keys_(keysOf(join)) {}

  Spread apply() {
    const auto [held, isFirstPass] = cutter_.heldScans.try_emplace(&join_);
    if (isFirstPass) held->second = holdScans(join_, keys_);
    Spread build = cutter_.visit(right_);
    if (build && !held->second.empty()) {
      if (needsMeasuring(*build) && !expectsClusteredProbe(*build, held->second)) {
        build = cutBuild(*build);
      } else {
        releaseScans(cutter_, held->second, keys_, exchangeIn(right_));
      }
    }
    const Spread probe = cutter_.visit(left_);
    if (build && probe) return choose(*probe, *build);
    // Unless it might be joined where it lies, the build side can run while the probe side waits.
    if (build && needsMeasuring(*build) && (build->isSingle() || !build->groupedBy(keys_.right))) cutBuild(*build);
    return std::nullopt;
  }

 private:
  /// Whether a task may see all of the right side and only some of the left: no right row is output on its own.
  bool canBroadcastRight() const { return type_ != JoinType::OUTER && !keepsRightOnly(); }
  bool canBroadcastLeft() const {
    return join_.type != Op::LOGICAL_ASOF_JOIN && (type_ == JoinType::INNER || keepsRightOnly());
  }
  bool keepsRightOnly() const {
    return type_ == JoinType::RIGHT || type_ == JoinType::RIGHT_SEMI || type_ == JoinType::RIGHT_ANTI;
  }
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
    if (!needsNullSummary(join_)) {
      if (Spread together = joinWhereTheyLie(probe, build)) return together;
    }
    if (build.isRepeatable && canBroadcastRight()) return broadcastRight(probe, build, "");
    if (probe.isRepeatable && canBroadcastLeft()) return broadcastLeft(probe, build);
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
    if (const auto& threshold = context.settings.broadcastThreshold)
      return *threshold > 0 && build.weight() <= *threshold;
    if (build.weight() <= CutContext::kSmallBytes) return true;
    // Broadcasting builds the table once more for each further slot, and shuffling moves each probe row once.
    const uint64_t read = probe.rowsRead();
    const uint64_t probeRows =
        exchangeIn(left_) ? read : std::clamp<uint64_t>(left_->EstimateCardinality(context.client()), read / 8, read);
    return build.weight() <= context.statement.containerMemory / 16 &&
           build.rows() * (context.statement.slots - 1) <= probeRows;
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

  Spread joinWhereTheyLie(const Flow& probe, const Flow& build) const {
    const Spread together = joinByRanges(probe, build);
    return together ? together : joinPartitions(probe, build);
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

  Spread joinPartitions(const Flow& probe, const Flow& build) const {
    const auto indexes = probe.hashKeysAmong(keys_.left);
    if (!indexes || !build.isHashed() || build.keys.size() != probe.keys.size() ||
        build.partitionCount() != probe.partitionCount())
      return std::nullopt;
    for (idx_t position = 0; position < probe.keys.size(); ++position) {
      bool isPaired = false;
      for (idx_t index = 0; index < keys_.left.size(); ++index) {
        isPaired |=
            includes(probe.keys[position], *keys_.left[index]) && includes(build.keys[position], *keys_.right[index]);
      }
      if (!isPaired) return std::nullopt;
    }
    Flow flow = dealAlike(probe, build);
    if (needsNullSummary(join_)) flow.share(addNullSummary(cutter_, join_));
    if (isSkewed()) {
      flow.branches[0].splitsSkew = true;
      flow.keys.clear();
    }
    return finish(
        flow, "shuffled",
        exchangeIn(left_) ? "" : "no exchange for the join's probe side, which is already partitioned on the key");
  }

  bool isSkewed() const {
    const Input* probe = exchangeIn(left_);
    if (!probe || !canBroadcastRight() || cutter_.context().settings.partitions) return false;
    const std::vector<uint64_t>& bytes = probe->blocks[0]->output.value().partitionBytes;
    return std::ranges::max(bytes) > std::max(2 * probe->weight() / bytes.size(), CutContext::kSmallBytes);
  }

  /// Moves whichever side is not yet partitioned like the other.
  Spread shuffle(const Flow& probe, const Flow& build) {
    if (Spread together = joinPartitions(probe, build)) return together;
    if (const auto indexes = probe.hashKeysAmong(keys_.left)) {
      return cutter_.cut(right_, build, Destination::hash(pick(keys_.right, *indexes), probe.partitionCount()));
    }
    if (const auto indexes = build.hashKeysAmong(keys_.right)) {
      return cutter_.cut(left_, probe, Destination::hash(pick(keys_.left, *indexes), build.partitionCount()));
    }
    const uint32_t partitions = cutter_.partitionsFor(join_);
    cutter_.cut(right_, build, Destination::hash(keys_.right, partitions));
    return cutter_.cut(left_, probe, Destination::hash(keys_.left, partitions));
  }

  Cutter& cutter_;
  LogicalOperator& join_;
  Plan& left_;
  Plan& right_;
  const JoinType type_;
  const JoinKeys keys_;
};

}  // namespace

Spread spreadJoin(Cutter& cutter, LogicalOperator& join) { return JoinRule(cutter, join).apply(); }

}  // namespace bobbin
