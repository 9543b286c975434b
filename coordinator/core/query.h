#pragma once

#include "coordinator/core/block_table.h"
#include "coordinator/core/fetch_inquiry.h"

namespace bobbin {

class Job;

/// One statement: the graph of blocks that the planner asks for, and recovery inside it. Blocks of earlier statements
/// run again on its behalf when it needs output of theirs that has been lost.
///
///   New      -> Planning    the planner is told to run the statement
///   Planning -> Running     the planner asks for a block
///   Running  -> Planning    every block that it has asked for has been reported to it
///   Planning -> Finished    the planner gives the statement's outcome
///   any      -> Cancelled   its job is ending
///
/// A query from the journal is New again, with the blocks that it had. They are used if the planner asks for the same.
class Query {
 public:
  enum class State : uint8_t { New, Planning, Running, Finished, Cancelled };

  Query(Job& job, StatementContext statement);

  /// script_progress.h says what a repeat is.
  void start(bool isRepeat);
  void runBlock(BlockSpec spec);
  void handle(const CollectionFinished& event);
  void handle(const FetchPortTried& event);
  /// Takes the next steps of the blocks whose tasks have moved.
  void advance();
  void finish();
  void cancel();
  /// For a query whose outcome is in the journal.
  void replayFinished();

  // From blocks and tasks.
  void blockChanged(BlockId block) { changedBlocks_.insert(block); }
  void blockReported();
  /// The failure names the producer whose output could not be read.
  void inputUnreadable(const Failure& failure);
  /// Asks whose fault the attempt's failed fetch is. True if its task must wait for the verdict.
  bool inquire(const AttemptStatus& attempt, const Failure& failure);

  State state() const { return state_; }
  const StatementContext& statement() const { return statement_; }
  /// How long it has been in Planning; zero in any other state.
  Duration timeInPlanning() const;

 private:
  void enterPlanning();
  void dropBlocks(BlockId first);
  /// Null unless the output that the failure names is still the chosen one.
  Task* producerOf(const Failure& failure);
  void actOnVerdicts();

  Job& job_;
  Context& context_;
  BlockTable& blocks_;
  const StatementContext statement_;
  State state_ = State::New;
  TimePoint planningSince_;
  std::set<BlockId> changedBlocks_;
  std::map<NodeName, uint32_t> unreadableByNode_;
  /// By reader and holder.
  std::map<std::pair<NodeName, NodeName>, FetchInquiry> inquiries_;
};

}  // namespace bobbin
