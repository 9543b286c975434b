#pragma once

#include <gmock/gmock.h>

#include "coordinator/core/coordinator.h"

namespace bobbin {

/// The real core, with ports that write down what it asks for. A test plays the planner, the tasks and storage, and so
/// chooses the order of a race. Containers start and stop by themselves, and so does all that `holds` does not name.
class Rig : public testing::Test, Clock, Agents, Runners, Planners, FileWork, Journal {
 protected:
  struct Running {
    ContainerId container;
    NodeName node;
    AttemptId attempt;
    /// The attempts whose output it reads.
    std::vector<AttemptId> inputs;
  };

  Rig();
  ~Rig() override;

  /// The first use starts the core, so a test changes `config` before it.
  Coordinator& core();
  void raise(Event event);
  /// Time passes in ticks, with heartbeats from every node and container that is not silent.
  void pass(Duration duration);
  /// Loses what the journal has not synced, and registers the nodes again.
  void restart(const std::string& planStamp = "first");

  void addNode(const NodeName& name, uint32_t cores = 1);
  void loseNode(const NodeName& name, bool withItsDisk = true);

  /// Submits a job, and has its planner find that many statements in it if it gets one.
  void submit(const JobId& id, uint32_t statements = 1, JobSpec spec = {}, const SessionId& connection = "");
  void parse(const JobId& id);
  void plannerSays(const JobId& id, FromPlanner message);
  /// The planner asks for the next block, whose tasks each read all of `inputs`.
  BlockId plan(const JobId& id, uint32_t tasks = 1, const std::vector<BlockId>& inputs = {},
               Collect collect = Collect::No, bool isDeterministic = false);
  /// Runs a statement that makes a table, and returns its block.
  BlockId makeTable(const JobId& id, const std::string& inputsDigest = "digest");
  /// Runs a statement that gives a result.
  void select(const JobId& id, const std::vector<BlockId>& inputs = {});
  /// Runs a statement that writes, up to where its files are staged.
  void stageWrite(const JobId& id, const std::string& target, const std::vector<BlockId>& inputs = {});

  void finishTask(Running task, uint64_t fingerprint = 1, TaskStats stats = {.rowsOut = 1});
  void failTask(Running task, Failure failure, uint64_t bytesOut = 0);
  /// Goes on until none is running.
  void finishTasks(uint64_t fingerprint = 1);
  void answerCollection();
  void syncJournal();
  void failJournal();

  JobStatus statusOf(const JobId& id);
  /// Its state, or its error's code once it has ended with one.
  std::string stateOf(const JobId& id);
  uint32_t coresOf(const JobId& id);

  /// The messages of one kind that the job's latest planner has been sent.
  template <typename Message>
  std::vector<Message> sentTo(const JobId& id) {
    std::vector<Message> found;
    for (const ToPlanner& message : toPlanner_[plannerOf(id)]) {
      if (const auto* wanted = std::get_if<Message>(&message)) found.push_back(*wanted);
    }
    return found;
  }
  PlannerId plannerOf(const JobId& id) { return plannerOfSession_[sessionOf_.at(id)]; }

  CoordinatorConfig config;
  /// Whose jobs `submit` submits.
  Owner owner;
  struct {
    bool syncs = false;
    bool collections = false;
    bool cleanUps = false;
    bool spool = false;
    bool containerExits = false;
  } holds;
  std::set<ContainerId> silentContainers;
  /// These report, but make no progress.
  std::set<ContainerId> stuckContainers;
  /// What a container reports of its task, besides progress.
  std::map<ContainerId, TaskStats> statsOf;
  std::map<NodeName, int64_t> diskRoom;
  /// Whether the first node reaches the second's fetch port.
  std::function<bool(const NodeName&, const NodeName&)> reaches = [](const NodeName&, const NodeName&) { return true; };
  std::set<ContainerId> pausedContainers;

  std::deque<Running> running;
  std::deque<Collection> collections;
  std::vector<std::pair<JobId, CommitSpec>> publications;
  std::vector<Cleanup> cleanUps;
  std::vector<Reply> replies;
  std::set<PlannerId> livePlanners;
  std::set<BlockId> releasedBlocks;
  std::set<SessionId> releasedSessions;
  std::vector<JournaledJob> journaled;

 private:
  class Exchanges;

  TimePoint now() const override { return now_; }
  WallMicros wallTime() const override { return now_.time_since_epoch().count(); }
  void launch(const NodeName& node, const ContainerLaunch& launch) override;
  void stop(const NodeName& node, const ContainerId& container) override;
  void releaseSession(const SessionId& session) override { releasedSessions.insert(session); }
  void pause(const NodeName& node, const ContainerId& container, bool paused) override;
  void tryFetchPort(const JobId& job, const NodeName& from, const NodeName& holder) override;
  void fence(const NodeName&) override {}
  void assign(const ContainerId& container, const Assignment& assignment) override;
  void start(PlannerId planner, const SessionSpec& session) override;
  void send(PlannerId planner, const ToPlanner& message) override;
  void stop(PlannerId planner) override { livePlanners.erase(planner); }
  void openSpool(const JobId& job, const SessionId& session) override;
  void collect(Collection collection) override { collections.push_back(std::move(collection)); }
  void publish(const JobId& job, CommitSpec commit) override { publications.emplace_back(job, std::move(commit)); }
  void cleanUp(Cleanup cleanup) override;
  void append(const JobId& job, const JournalRecord& record) override { unsynced_.emplace_back(job, record); }
  void finish(JobStatus status) override;
  JournalPosition sync() override { return ++syncsAsked_; }

  void answerWhatIsNotHeld();
  void endTask(const Running& task);
  void finishStatement(const JobId& id, StatementOutcome outcome);

  TimePoint now_;
  uint32_t epoch_ = 0;
  std::string planStamp_ = "first";
  std::unique_ptr<Exchanges> local_;
  std::unique_ptr<Exchanges> spool_;
  std::deque<Event> answers_;
  std::map<NodeName, NodeInfo> nodes_;
  std::map<NodeName, uint32_t> disksLost_;
  std::map<JobId, SessionId> sessionOf_;
  std::map<JobId, uint32_t> statementsOf_;
  std::map<SessionId, PlannerId> plannerOfSession_;
  std::map<PlannerId, std::vector<ToPlanner>> toPlanner_;
  std::map<SessionId, std::vector<BlockId>> tablesOf_;
  std::map<PlannerId, BlockId> nextBlockOf_;
  std::map<BlockId, uint32_t> tasksOfBlock_;
  std::vector<std::pair<JobId, JournalRecord>> unsynced_;
  JournalPosition syncsAsked_ = 0;
  JournalPosition syncsDone_ = 0;
  std::map<JobId, JobStatus> history_;
  std::optional<Coordinator> core_;
};

}  // namespace bobbin
