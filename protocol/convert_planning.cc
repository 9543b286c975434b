#include "protocol/convert.h"

namespace bobbin::wire {
namespace {

void write(TaskSpec::Builder out, const bobbin::TaskSpec& value) {
  out.setFragments(blob(value.fragments));
  out.setLabel(text(value.label));
  auto reads = out.initReads(value.reads.size());
  for (size_t i = 0; i < value.reads.size(); ++i) {
    reads[i].setInput(value.reads[i].input);
    reads[i].setBlock(value.reads[i].block);
    wire::write(reads[i].initPartitions(), value.reads[i].partitions);
    wire::write(reads[i].initProducers(), value.reads[i].producers);
  }
}

bobbin::TaskSpec readTask(TaskSpec::Reader in) {
  bobbin::TaskSpec task{read(in.getFragments()), {}, read(in.getLabel())};
  for (auto item : in.getReads()) {
    task.reads.push_back({item.getInput(), item.getBlock(), read(item.getPartitions()), read(item.getProducers())});
  }
  return task;
}

void write(CommitSpec::Builder out, const bobbin::CommitSpec& value) {
  out.setMode(static_cast<CommitSpec::Mode>(value.mode));
  out.setStaging(text(value.staging));
  out.setTarget(text(value.target));
  auto files = out.initFiles(value.files.size());
  for (size_t i = 0; i < value.files.size(); ++i) {
    files[i].setPath(text(value.files[i].path));
    files[i].setName(text(value.files[i].name));
  }
}

bobbin::CommitSpec readCommit(CommitSpec::Reader in) {
  bobbin::CommitSpec commit{static_cast<CommitMode>(in.getMode()), read(in.getStaging()), read(in.getTarget())};
  for (auto file : in.getFiles()) commit.files.push_back({read(file.getPath()), read(file.getName())});
  return commit;
}

void write(PlannerStart::Builder out, const bobbin::PlannerStart& value) {
  out.setJob(text(value.job));
  out.setSpecJson(text(value.specJson));
  auto effects = out.initFinishedEffects(value.finishedEffects.size());
  for (size_t i = 0; i < effects.size(); ++i) effects.set(i, blob(value.finishedEffects[i]));
}

bobbin::PlannerStart readStart(PlannerStart::Reader in) {
  bobbin::PlannerStart start{read(in.getJob()), read(in.getSpecJson())};
  for (auto effect : in.getFinishedEffects()) start.finishedEffects.push_back(read(effect));
  return start;
}

}  // namespace

void write(StatementContext::Builder out, const bobbin::StatementContext& value) {
  out.setIndex(value.index);
  out.setFirstBlock(value.firstBlock);
  out.setNow(value.now);
  out.setSlots(value.slots);
  out.setContainerMemory(value.containerMemory);
}

bobbin::StatementContext read(StatementContext::Reader in) {
  return {in.getIndex(), in.getFirstBlock(), in.getNow(), in.getSlots(), in.getContainerMemory()};
}

void write(BlockSpec::Builder out, const bobbin::BlockSpec& value) {
  out.setId(value.id);
  out.setStatement(value.statement);
  out.setPlan(blob(value.plan));
  out.setPartitionCount(value.partitionCount);
  out.setPreserveOrder(value.preserveOrder);
  auto tasks = out.initTasks(value.tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i) write(tasks[i], value.tasks[i]);
  out.setCollect(static_cast<BlockSpec::Collect>(value.collect));
  out.setCollectHeader(blob(value.collectHeader));
  const BlockDescription& description = value.description;
  out.setOperators(text(description.operators));
  out.setOutput(text(description.output));
  write(out.initDecisions(description.decisions.size()), description.decisions);
  if (description.fallback) {
    out.setFallbackCode(text(description.fallback->code));
    out.setFallbackMessage(text(description.fallback->message));
  }
}

bobbin::BlockSpec read(BlockSpec::Reader in) {
  bobbin::BlockSpec block{in.getId(), in.getStatement(), read(in.getPlan()), in.getPartitionCount(),
                          in.getPreserveOrder()};
  for (auto task : in.getTasks()) block.tasks.push_back(readTask(task));
  block.collect = static_cast<Collect>(in.getCollect());
  block.collectHeader = read(in.getCollectHeader());
  block.description = {read(in.getOperators()), read(in.getOutput()), read(in.getDecisions())};
  if (in.hasFallbackCode()) block.description.fallback = {read(in.getFallbackCode()), read(in.getFallbackMessage())};
  return block;
}

void write(BlockOutput::Builder out, const bobbin::BlockOutput& value) {
  out.setBlock(value.block);
  out.setRows(value.rows);
  out.setPartitionBytes(numbers(value.partitionBytes));
  out.setTaskBytes(numbers(value.taskBytes));
  out.setCollectedPath(text(value.collectedPath));
}

bobbin::BlockOutput read(BlockOutput::Reader in) {
  return {in.getBlock(), in.getRows(), read(in.getPartitionBytes()), read(in.getTaskBytes()),
          read(in.getCollectedPath())};
}

void write(StatementOutcome::Builder out, const bobbin::StatementOutcome& value) {
  out.setEffect(blob(value.effect));
  out.setTableBlocks(numbers(value.tableBlocks));
  out.setHasResult(value.result.has_value());
  out.setResult(value.result.value_or(0));
  if (value.commit) write(out.initCommit(), *value.commit);
}

bobbin::StatementOutcome read(StatementOutcome::Reader in) {
  bobbin::StatementOutcome outcome{read(in.getEffect())};
  for (const BlockId block : in.getTableBlocks()) outcome.tableBlocks.push_back(block);
  if (in.getHasResult()) outcome.result = in.getResult();
  if (in.hasCommit()) outcome.commit = readCommit(in.getCommit());
  return outcome;
}

void write(ToPlanner::Builder out, const bobbin::ToPlanner& value) {
  std::visit(Overloaded{[&](const bobbin::PlannerStart& m) { write(out.initStart(), m); },
                        [&](const bobbin::StatementContext& m) { write(out.initStatement(), m); },
                        [&](const bobbin::BlockOutput& m) { write(out.initBlockOutput(), m); },
                        [&](const CommitPublished&) { out.setCommitPublished(); },
                        [&](const StagingNoted&) { out.setStagingNoted(); }},
             value);
}

bobbin::ToPlanner read(ToPlanner::Reader in) {
  if (in.isStart()) return readStart(in.getStart());
  if (in.isStatement()) return read(in.getStatement());
  if (in.isStagingNoted()) return StagingNoted{};
  if (in.isCommitPublished()) return CommitPublished{};
  return read(in.getBlockOutput());
}

void write(FromPlanner::Builder out, const bobbin::FromPlanner& value) {
  std::visit(Overloaded{[&](const StatementStarted& m) { out.setStatementStarted(text(m.sql)); },
                        [&](const bobbin::BlockSpec& m) { write(out.initBlock(), m); },
                        [&](const StagingDirectory& m) { out.setStaging(text(m.path)); },
                        [&](const bobbin::StatementOutcome& m) { write(out.initStatementFinished(), m); },
                        [&](const ScriptFinished&) { out.setScriptFinished(); },
                        [&](const bobbin::Failure& m) { write(out.initFailed(), m); }},
             value);
}

bobbin::FromPlanner read(FromPlanner::Reader in) {
  switch (in.which()) {
    case FromPlanner::STATEMENT_STARTED:
      return StatementStarted{read(in.getStatementStarted())};
    case FromPlanner::BLOCK:
      return read(in.getBlock());
    case FromPlanner::STAGING:
      return StagingDirectory{read(in.getStaging())};
    case FromPlanner::STATEMENT_FINISHED:
      return read(in.getStatementFinished());
    case FromPlanner::SCRIPT_FINISHED:
      return ScriptFinished{};
    case FromPlanner::FAILED:
      break;
  }
  return read(in.getFailed());
}

}  // namespace bobbin::wire
