#include "coordinator/core/testing/rig.h"

#include "common/log.h"
#include "exchange/finished_sink_manager.h"
#include "exchange/sink_ledger.h"

namespace bobbin {

class Rig::Exchanges : public FinishedSinkManager {
 public:
  Exchanges(Rig& rig, bool outlivesNodes) : rig_(rig), outlivesNodes_(outlivesNodes) {}

  std::unique_ptr<Exchange> createExchange(const ExchangeContext& context, uint32_t partitions, bool ordered) override {
    const auto release = [this, context] { rig_.releasedBlocks.insert(context.block); };
    return std::make_unique<SinkLedger>(context, partitions, ordered, release);
  }
  std::unique_ptr<ExchangeSink> createSink(const SinkInstanceHandle&) override { return nullptr; }
  std::unique_ptr<ExchangeSource> createSource() override { return nullptr; }
  bool outlivesNodes() const override { return outlivesNodes_; }

 private:
  Rig& rig_;
  const bool outlivesNodes_;
};

Rig::Rig() : local_(std::make_unique<Exchanges>(*this, false)), spool_(std::make_unique<Exchanges>(*this, true)) {
  log::mute();
}

Rig::~Rig() = default;

Coordinator& Rig::core() {
  if (!core_) {
    const Ports ports{*this,
                      *this,
                      *this,
                      *this,
                      *this,
                      *this,
                      *local_,
                      spool_.get(),
                      [](const JobId&) {},
                      [this](const SessionId&, Reply reply) { replies.push_back(std::move(reply)); }};
    core_.emplace(config, ports, ++epoch_, planStamp_, journaled);
  }
  return *core_;
}

void Rig::raise(Event event) {
  core().handle(std::move(event));
  answerWhatIsNotHeld();
}

void Rig::answerWhatIsNotHeld() {
  if (!answers_.empty()) {
    Event next = std::move(answers_.front());
    answers_.pop_front();
    raise(std::move(next));
  } else if (!holds.syncs && syncsDone_ < syncsAsked_) {
    syncJournal();
  } else if (!holds.collections && !collections.empty()) {
    answerCollection();
  }
}

void Rig::pass(Duration duration) {
  for (const TimePoint end = now_ + duration; now_ < end;) {
    now_ += kTickPeriod;
    for (const auto& [name, info] : nodes_) {
      const std::set<ContainerId>& containers = core().resources().findNode(name)->containers;
      const int64_t room = diskRoom.try_emplace(name, kGiB).first->second;
      raise(
          NodeHeartbeat{name, {{containers.begin(), containers.end()}, {}, room < 0 ? "it is full" : "", false, room}});
    }
    for (const auto& [id, container] : std::map(core().resources().containers())) {
      if (silentContainers.contains(id) || pausedContainers.contains(id)) continue;
      if (!stuckContainers.contains(id)) ++statsOf[id].rowsIn;
      raise(TaskAttemptStatusUpdateEvent{id, container.attempt.value_or(AttemptId{}), statsOf[id]});
    }
    raise(Tick{});
  }
}

void Rig::restart(const std::string& planStamp) {
  core_.reset();
  planStamp_ = planStamp;
  unsynced_.clear();
  answers_.clear();
  running.clear();
  collections.clear();
  publications.clear();
  livePlanners.clear();
  syncsAsked_ = 0;
  syncsDone_ = 0;
  raise(Tick{});
  for (const auto& [name, info] : nodes_) raise(NodeRegistered{info});
}

// Nodes and containers.

void Rig::addNode(const NodeName& name, uint32_t cores) {
  const std::string disk = "disk-" + std::to_string(disksLost_[name]);
  nodes_[name] = {.name = name, .capacity = {cores, cores * kGiB}, .httpAddress = name, .storageId = disk};
  raise(NodeRegistered{nodes_[name]});
}

void Rig::loseNode(const NodeName& name, bool withItsDisk) {
  nodes_.erase(name);
  if (withItsDisk) ++disksLost_[name];
  std::erase_if(running, [&](const Running& task) { return task.node == name; });
  raise(NodeDisconnected{name});
}

void Rig::launch(const NodeName&, const ContainerLaunch& launch) { answers_.emplace_back(TaskRequestEvent{launch.id}); }

void Rig::stop(const NodeName&, const ContainerId& container) {
  std::erase_if(running, [&](const Running& task) { return task.container == container; });
  pausedContainers.erase(container);
  if (!holds.containerExits) answers_.emplace_back(ContainerExit{container, ExitCause::Stopped});
}

void Rig::pause(const NodeName&, const ContainerId& container, bool paused) {
  if (paused) {
    pausedContainers.insert(container);
  } else {
    pausedContainers.erase(container);
  }
}

void Rig::tryFetchPort(const JobId& job, const NodeName& from, const NodeName& holder) {
  answers_.emplace_back(FetchPortTried{job, from, holder, reaches(from, holder)});
}

void Rig::assign(const ContainerId& container, const Assignment& assignment) {
  Running task{container, core_->resources().containers().at(container).node, assignment.sink.id};
  for (const Assignment::Input& input : assignment.inputs) {
    const ExchangeContext& exchange = input.handle.exchange;
    for (const SinkLocation& sink : *input.handle.sinks) {
      task.inputs.push_back({exchange.job, exchange.block, sink.task, sink.attempt});
    }
  }
  running.push_back(std::move(task));
}

void Rig::endTask(const Running& task) {
  const auto& containers = core().resources().containers();
  const auto found = containers.find(task.container);
  if (found != containers.end()) raise(TaskRequestEvent{task.container, *found->second.tasksEnded + 1});
}

void Rig::finishTask(Running task, uint64_t fingerprint, TaskStats stats) {
  std::erase_if(running, [&](const Running& each) { return each.attempt == task.attempt; });
  raise(TaskCompletionEvent{task.container, task.attempt, stats, {{100}, fingerprint}});
  endTask(task);
}

void Rig::failTask(Running task, Failure failure, uint64_t bytesOut) {
  std::erase_if(running, [&](const Running& each) { return each.attempt == task.attempt; });
  raise(TaskFatalErrorEvent{task.container, task.attempt, {.bytesOut = bytesOut}, std::move(failure)});
  endTask(task);
}

void Rig::finishTasks(uint64_t fingerprint) {
  while (!running.empty()) finishTask(running.front(), fingerprint);
}

// Jobs and planners.

void Rig::submit(const JobId& id, uint32_t statements, JobSpec spec, const SessionId& connection) {
  core();
  spec.sql = id;
  sessionOf_[id] = connection.empty() ? id : connection;
  statementsOf_[id] = statements;
  const AcceptedJob job{id, std::make_shared<const JobSpec>(std::move(spec)), wallTime(), connection, owner};
  journaled.push_back({job});
  raise(JobSubmitted{job});
  const Job* live = core().findJob(id);
  if (live && live->state() == Job::State::Parsing) parse(id);
}

void Rig::parse(const JobId& id) {
  plannerSays(id, ScriptParsed{id, std::vector<std::string>(statementsOf_.at(id), "statement")});
}

void Rig::start(PlannerId planner, const SessionSpec& session) {
  plannerOfSession_[session.id] = planner;
  livePlanners.insert(planner);
  tablesOf_[session.id].clear();
}

void Rig::send(PlannerId planner, const ToPlanner& message) {
  toPlanner_[planner].push_back(message);
  if (const auto* run = std::get_if<RunStatement>(&message)) nextBlockOf_[planner] = run->context.firstBlock;
  if (const auto* restore = std::get_if<RestoreStatement>(&message)) {
    const auto session = std::ranges::find(plannerOfSession_, planner, [](const auto& entry) { return entry.second; });
    tablesOf_[session->first].push_back(std::stoul(restore->sessionChange));
  }
}

void Rig::plannerSays(const JobId& id, FromPlanner message) {
  raise(PlannerMessage{sessionOf_.at(id), plannerOf(id), std::move(message)});
}

BlockId Rig::plan(const JobId& id, uint32_t tasks, const std::vector<BlockId>& inputs, Collect collect,
                  bool isDeterministic) {
  TaskSpec task;
  for (const BlockId input : inputs) task.reads.push_back({0, input, {0, 1}, {0, tasksOfBlock_.at(input)}});
  const BlockId block = nextBlockOf_.at(plannerOf(id))++;
  tasksOfBlock_[block] = tasks;
  const uint32_t statement = sentTo<RunStatement>(id).back().context.index;
  plannerSays(id, BlockSpec{.id = block,
                            .statement = statement,
                            .tasks = std::vector(tasks, task),
                            .collect = collect,
                            .isDeterministic = isDeterministic});
  return block;
}

void Rig::finishStatement(const JobId& id, StatementOutcome outcome) {
  outcome.tableBlocks = tablesOf_[sessionOf_.at(id)];
  plannerSays(id, std::move(outcome));
}

BlockId Rig::makeTable(const JobId& id, const std::string& inputsDigest) {
  const BlockId block = plan(id);
  finishTasks();
  tablesOf_[sessionOf_.at(id)].push_back(block);
  finishStatement(id, {.sessionChange = std::to_string(block), .inputsDigest = inputsDigest});
  return block;
}

void Rig::select(const JobId& id, const std::vector<BlockId>& inputs) {
  const BlockId block = plan(id, 1, inputs, Collect::ForScript);
  finishTasks();
  finishStatement(id, {.result = block});
}

void Rig::stageWrite(const JobId& id, const std::string& target, const std::vector<BlockId>& inputs) {
  const std::string staging = "staging-" + id;
  const bool heldSyncs = std::exchange(holds.syncs, false);
  plannerSays(id, StagingDirectory{staging});
  holds.syncs = heldSyncs;
  plan(id, 1, inputs, Collect::ForScript);
  finishTasks();
  finishStatement(id, {.commit = CommitSpec{CommitMode::Merge, staging, target}});
}

JobStatus Rig::statusOf(const JobId& id) {
  const Job* job = core().findJob(id);
  return job ? job->status(true) : history_.at(id);
}

std::string Rig::stateOf(const JobId& id) {
  const JobStatus status = statusOf(id);
  return status.failure ? errorCode(status.failure->kind) : status.state;
}

uint32_t Rig::coresOf(const JobId& id) { return core().findJob(id)->scheduler().cores(); }

// Files and the journal.

void Rig::openSpool(const JobId& job, const SessionId&) {
  if (!holds.spool) answers_.emplace_back(SpoolOpened{job});
}

void Rig::answerCollection() {
  const Collection collection = collections.front();
  collections.pop_front();
  raise(CollectionFinished{collection.job, collection.block, collection.ticket, std::to_string(collection.ticket)});
}

void Rig::cleanUp(Cleanup cleanup) {
  if (!holds.cleanUps) answers_.emplace_back(CleanupFinished{cleanup.job});
  cleanUps.push_back(std::move(cleanup));
}

void Rig::finish(JobStatus status) {
  const JobId id = status.id;
  history_[id] = std::move(status);
  std::erase_if(unsynced_, [&](const auto& write) { return write.first == id; });
  std::erase_if(journaled, [&](const JournaledJob& each) { return each.job.id == id; });
}

void Rig::syncJournal() {
  for (const auto& [id, record] : std::exchange(unsynced_, {})) {
    const auto job = std::ranges::find(journaled, id, [](const JournaledJob& each) { return each.job.id; });
    job->records.push_back(record);
  }
  syncsDone_ = syncsAsked_;
  raise(JournalSynced{syncsDone_});
}

void Rig::failJournal() { raise(JournalFailed{syncsAsked_, {ErrorKind::Disk, "the disk is full"}}); }

}  // namespace bobbin
