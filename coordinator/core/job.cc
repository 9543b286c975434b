#include "coordinator/core/job.h"

#include <fmt/format.h>

#include "common/log.h"

namespace bobbin {
namespace {

/// How long an ending job waits for its containers to go before it deletes what they write to.
constexpr std::chrono::seconds kContainerExitWait(5);
/// An attempt this silent is copied, long before its container is given up.
constexpr std::chrono::seconds kSuspiciousSilence(2);
/// After this many unreadable outputs, the rest of a node's are not worth finding out one at a time.
constexpr uint32_t kUnreadableToDistrustNode = 8;

std::string describe(const ContainerRequest& request) {
  return fmt::format("{} core(s){}", request.cores.value_or(1),
                     request.memory ? " and " + formatBytes(*request.memory) + " of memory" : "");
}

}  // namespace

Job::Job(Context& context, AcceptedJob accepted, const QueueConfig& queue)
    : context_(context),
      accepted_(std::move(accepted)),
      settings_(JobSettings::parse(accepted_.spec.settings)),
      queue_(queue),
      scheduler_(*this),
      stateSince_(context.now),
      planningSince_(context.now),
      runnableAt_(context.now) {
  if (settings_.exchange == ExchangeKind::Spool && !context.ports.spoolExchange) {
    fail({ErrorKind::User, "exchange=spool needs a spool in the coordinator's configuration"});
  }
}

ExchangeManager& Job::exchanges() const {
  ExchangeManager* spool = context_.ports.spoolExchange;
  return settings_.exchange == ExchangeKind::Spool && spool ? *spool : context_.ports.localExchange;
}

void Job::start() {
  state_ = State::Running;
  planningSince_ = context_.now;
  waitingFor_.clear();
  const ContainerRequest request = containerRequest();
  const bool fitsSomeNode = std::ranges::any_of(context_.resources.nodes(), [&](const auto& entry) {
    return entry.second.info.capacity.covers(ResourceManager::sizeOn(entry.second, request));
  });
  if (statements_.empty() && (!fitsSomeNode || request.cores > queue_.maxCores)) {
    return fail({ErrorKind::NoResources,
                 fmt::format("no {} can hold a container of {}; lower container_memory or container_cores",
                             fitsSomeNode ? "share of the queue " + queue_.name : "node", describe(request))});
  }
  plannerStarted_ = true;
  context_.ports.planners.send(id(), PlannerStart{id(), spec().toJson(), effects_});
}

void Job::handle(const FromPlanner& message) {
  justCommitted_ = justCommitted_ && state_ == State::Committing;
  if (const auto* failure = std::get_if<Failure>(&message)) {
    plannerStarted_ = false;
    return fail(*failure);
  }
  if (state_ != State::Running) return;
  if (std::holds_alternative<ScriptFinished>(message)) {
    // A kill that came during the last commit came too late.
    failure_.reset();
    scriptFinished_ = true;
  }
  if (failure_) return;
  planningSince_ = context_.now;
  std::visit(Overloaded{[&](const StatementStarted& started) { beginStatement(started.sql); },
                        [&](const BlockSpec& block) { addBlock(block); },
                        [&](const StagingDirectory& staging) { noteStaging(staging); },
                        [&](const StatementOutcome& outcome) { decideStatement(outcome); },
                        [](const ScriptFinished&) {}, [](const Failure&) {}},
             message);
}

void Job::beginStatement(const std::string& sql) {
  if (statements_.size() == effects_.size()) {
    statements_.push_back({measureCluster(), sql});
    record(statements_.back());
  }
  context_.ports.planners.send(id(), statements_.back().context);
}

void Job::noteStaging(const StagingDirectory& staging) {
  if (std::ranges::count(staging_, staging.path) == 0) {
    staging_.push_back(staging.path);
    record(staging);
  }
  if (const std::optional<Failure> failure = context_.ports.journal.sync()) return fail(*failure);
  context_.ports.planners.send(id(), StagingNoted{});
}

StatementContext Job::measureCluster() const {
  StatementContext cluster{static_cast<uint32_t>(statements_.size()), blockCount(), context_.ports.clock.wallTime(), 0,
                           UINT64_MAX};
  for (const auto& [name, node] : context_.resources.nodes()) {
    const Resources size = ResourceManager::sizeOn(node, containerRequest());
    const Resources& capacity = node.info.capacity;
    if (!node.isUsable() || !capacity.covers(size)) continue;
    cluster.slots += std::min<uint64_t>(capacity.cores / size.cores, capacity.memory / size.memory);
    cluster.containerMemory = std::min(cluster.containerMemory, size.memory);
  }
  if (cluster.slots == 0) cluster.containerMemory = settings_.containerMemory.value_or(kGiB);
  cluster.slots = std::clamp(cluster.slots, 1U, queue_.maxCores);
  return cluster;
}

void Job::addBlock(BlockSpec spec) {
  const BlockId blockId = spec.id;
  if (blockId < blockCount() && block(blockId).spec() != spec) dropBlocks(blockId);
  if (blockId == blockCount()) {
    record(spec);
    blocks_.push_back(std::make_unique<SubQuery>(*this, std::move(spec)));
  }
  block(blockId).start();
}

void Job::dropBlocks(BlockId first) {
  // Their exchanges stay open: new blocks take the same ids, and closing those deletes the files of both.
  log::info("planning differs from the journal; later blocks will run again", {{"job", id()}, {"block", first}});
  record(BlocksDropped{first});
  blocks_.resize(first);
}

void Job::decideStatement(const StatementOutcome& outcome) {
  const auto unasked = std::ranges::find(blocks_, SubQuery::State::New, &SubQuery::state);
  if (unasked != blocks_.end()) dropBlocks((*unasked)->id());
  record(outcome);
  if (!outcome.commit) return finishStatement(outcome);
  if (const std::optional<Failure> failure = context_.ports.journal.sync()) return fail(*failure);
  state_ = State::Committing;
  committing_ = outcome;
  context_.ports.store.publish(id(), *outcome.commit);
}

void Job::handle(const CommitFinished& event) {
  const std::optional<StatementOutcome> outcome = std::exchange(committing_, std::nullopt);
  if (!outcome) return;
  state_ = State::Running;
  planningSince_ = context_.now;
  if (event.failure) {
    failure_ = event.failure;
    return;
  }
  record(CommitPublished{});
  // Publishing twice is harmless only until another job writes to the same target.
  context_.ports.journal.sync();
  finishStatement(*outcome);
  if (!plannerStarted_ && !failure_) return start();
  justCommitted_ = plannerStarted_;
  if (plannerStarted_) context_.ports.planners.send(id(), CommitPublished{});
}

void Job::finishStatement(const StatementOutcome& outcome) {
  effects_.push_back(outcome.effect);
  if (outcome.result) result_ = outcome.result;
  closeUnneededBlocks(outcome.tableBlocks);
}

void Job::closeUnneededBlocks(const std::vector<BlockId>& tableBlocks) {
  std::set<BlockId> needed(tableBlocks.begin(), tableBlocks.end());
  for (BlockId blockId = blockCount(); blockId-- > 0;) {
    SubQuery& candidate = block(blockId);
    if (needed.contains(blockId)) {
      needed.insert(candidate.inputs().begin(), candidate.inputs().end());
    } else if (!candidate.isClosed()) {
      candidate.close();
    }
  }
}

bool Job::wantsAnyBlock() const { return std::ranges::any_of(blocks_, &SubQuery::isWanted); }

void Job::blockSucceeded() {
  planningSince_ = context_.now;
  if (wantsAnyBlock()) return;
  // A rerun that nothing waits for could only change data that the planner is about to act on.
  for (const auto& each : blocks_) each->rest();
}

void Job::handle(const CollectionFinished& event) {
  if (state_ == State::Running && event.block.block < blockCount()) block(event.block.block).collectionFinished(event);
}

void Job::factChanged(BlockId blockId) {
  fail({ErrorKind::NotReproducible,
        fmt::format("data that statement {} had already used was lost, and came out differently when computed "
                    "again. Run the job again; with exchange=spool its data outlives nodes.",
                    block(blockId).spec().statement + 1)});
}

std::pair<Task*, TaskAttempt*> Job::findRunning(const AttemptId& attemptId, const ContainerId& container) {
  if (attemptId.job != id() || attemptId.block >= blockCount()) return {};
  std::deque<Task>& tasks = block(attemptId.block).tasks();
  if (attemptId.task >= tasks.size()) return {};
  TaskAttempt* attempt = tasks[attemptId.task].findRunning(attemptId.number);
  if (!attempt || attempt->status().container != container) return {};
  return {&tasks[attemptId.task], attempt};
}

void Job::inputUnreadable(const Failure& failure) {
  const AttemptId& id = failure.producer.value();
  if (id.block >= blockCount() || id.task >= block(id.block).tasks().size()) return;
  Task& producer = block(id.block).tasks()[id.task];
  const std::optional<ChosenSink>& output = producer.output();
  if (producer.state() != Task::State::Succeeded || !output || output->attempt != id) return;

  const NodeName node = output->node;
  const bool unreachable = failure.kind == ErrorKind::FetchFailed;
  producer.loseOutput(unreachable, failure.message);
  if (exchanges().outlivesNodes()) return;
  if (unreachable || ++unreadableByNode_[node] % kUnreadableToDistrustNode == 0) {
    context_.resources.exclude(node, context_.now);
    nodeLost(node, failure.message);
  }
}

void Job::launchFailed(const Failure& failure) {
  // Enough for every node to be tried until it is excluded.
  constexpr size_t kPerNode = 5;
  if (++failedLaunches_ < kPerNode * (context_.resources.nodes().size() + 1)) return;
  fail({failure.kind, "the job's containers keep failing to start; last: " + failure.message});
}

void Job::nodeLost(const NodeName& node, const std::string& reason) {
  if (exchanges().outlivesNodes()) return;
  for (const auto& each : blocks_) {
    if (each->isClosed()) continue;
    for (Task& task : each->tasks()) {
      if (task.output() && task.output()->node == node) task.loseOutput(true, reason);
    }
  }
}

void Job::nodeRegistered(const Node& node) {
  for (const auto& each : blocks_) {
    if (each->isClosed()) continue;
    for (Task& task : each->tasks()) task.restoreOutput(node);
  }
}

bool Job::holdsOutputOn(const NodeName& node) const {
  const auto isOnNode = [&](const Task& task) {
    return task.state() == Task::State::Succeeded && task.output() && task.output()->node == node;
  };
  return !exchanges().outlivesNodes() && std::ranges::any_of(blocks_, [&](const auto& each) {
    return !each->isClosed() && std::ranges::any_of(each->tasks(), isOnNode);
  });
}

void Job::fail(Failure failure, std::optional<FailureSite> site) {
  if (failure_ || scriptFinished_ || state_ >= State::Ending) return;
  failure_ = std::move(failure);
  failureSite_ = std::move(site);
}

void Job::settle() {
  while (state_ == State::Running && !failure_ && !changedBlocks_.empty()) {
    for (const BlockId changed : std::exchange(changedBlocks_, {})) {
      if (changed < blockCount()) block(changed).advance();
    }
    scheduler_.reviewWaiting();
  }
  if (state_ <= State::Running && (scriptFinished_ || (failure_ && !justCommitted_))) end();
  if (state_ == State::Running) scheduler_.assign();
  if (state_ == State::Ending) {
    const bool writesSharedFiles = !staging_.empty() || exchanges().outlivesNodes();
    if (!writesSharedFiles || scheduler_.containers().empty() || context_.now - stateSince_ > kContainerExitWait)
      cleanUp();
  }
}

void Job::end() {
  state_ = State::Ending;
  stateSince_ = context_.now;
  waitingFor_.clear();
  record(JobEnding{failure_});
  // Were this lost in a crash, the job would resume with its staged files half deleted.
  if (!staging_.empty()) context_.ports.journal.sync();
  context_.ports.planners.stop(id());
  for (const auto& each : blocks_) each->rest();
  for (const auto& [containerId, container] : scheduler_.containers()) {
    scheduler_.stop(*container, container->cancelledAt ? ContainerState::Killed : ContainerState::Exited,
                    "its job ended");
  }
}

void Job::cleanUp() {
  state_ = State::Cleaning;
  for (const auto& each : blocks_) {
    if (!each->isClosed()) each->close();
  }
  context_.ports.agents.releaseJob(id());
  context_.ports.store.cleanUp({id(), settings_.exchange, staging_, status(false).resultPath});
}

void Job::handle(const CleanupFinished&) {
  state_ = State::Ended;
  endedAt_ = context_.ports.clock.wallTime();
  const JobStatus ended = status(true);
  log::info("job ended", {{"job", id()}, {"state", ended.state}, {"error", failure_ ? failure_->message : ""}});
  ++context_.counters.jobs[ended.state];
  context_.ports.journal.finish(ended);
}

void Job::tick() {
  if (state_ >= State::Ending) return;
  if (spec().timeout && context_.ports.clock.wallTime() - accepted_.submittedAt > spec().timeout->count()) {
    fail({ErrorKind::Timeout, "the job passed its timeout of " + formatDuration(*spec().timeout)});
  }
  checkForNodes();
  if (state_ != State::Running) return;
  if (!wantsAnyBlock() && context_.now - planningSince_ > context_.config.planningTimeout) {
    justCommitted_ = false;
    fail({ErrorKind::User, fmt::format("planning took longer than the coordinator's planning_timeout of {}",
                                       formatDuration(context_.config.planningTimeout))});
  }
  scheduler_.reviewWaiting();
  if (settings_.speculation && scheduler_.queuedCount() == 0) speculate();
}

void Job::checkForNodes() {
  std::vector<ContainerRequest> requests;
  if (state_ == State::Queued) requests.emplace_back();
  for (const Task* task : scheduler_.unserved()) requests.push_back(task->containerRequest());
  const auto unmet = std::ranges::find_if(requests, [&](const ContainerRequest& request) {
    return !request.speculative && !context_.resources.findCapable(request);
  });
  if (unmet == requests.end()) {
    runnableAt_ = context_.now;
  } else if (context_.now - runnableAt_ > context_.config.noNodeTimeout) {
    fail({ErrorKind::NoResources,
          fmt::format(
              "no node has been available for a container of {} for {} (no_node_timeout); see `bobbin node list`",
              describe(*unmet), formatDuration(context_.config.noNodeTimeout))});
  }
}

void Job::speculate() {
  for (const auto& [containerId, container] : scheduler_.containers()) {
    if (!container->attempt) continue;
    const auto [task, attempt] = findRunning(*container->attempt, containerId);
    if (!attempt) continue;
    const std::optional<Duration> limit = task->block().stragglerTime();
    const bool slow = limit && context_.now - attempt->startedAt() > *limit;
    if (slow || context_.now - container->lastHeard > kSuspiciousSilence) task->speculate();
  }
}

}  // namespace bobbin
