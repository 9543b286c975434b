#include "tests/simulator/workload.h"

#include <fmt/format.h>

#include "common/bytes.h"
#include "common/frame.h"

namespace bobbin::sim {
namespace {

/// Gives each task of `block` its share of `input`, in one of the planner's three ways.
void addReads(Timeline& time, BlockSpec& block, const BlockSpec& input, uint32_t inputId) {
  const auto tasks = static_cast<uint32_t>(block.tasks.size());
  const auto producers = static_cast<uint32_t>(input.tasks.size());
  const uint32_t way = time.between(0, 2);
  for (uint32_t task = 0; task < tasks; ++task) {
    ExchangeRead read{inputId, input.id, {0, input.partitionCount}, {0, producers}};
    if (way == 0) read.partitions = {task * input.partitionCount / tasks, (task + 1) * input.partitionCount / tasks};
    if (way == 1) read.producers = {task * producers / tasks, (task + 1) * producers / tasks};
    if (read.partitions.size() > 0 && read.producers.size() > 0) block.tasks[task].reads.push_back(read);
  }
}

}  // namespace

void Data::absorb(const Data& input) {
  value = checksum(asBytes(input.value), value);
  fingerprint = checksum(asBytes(input.fingerprint), fingerprint);
  if (flaw.empty()) flaw = input.flaw;
  for (const auto& [task, theirs] : input.lineage) {
    if (lineage.try_emplace(task, theirs).first->second != theirs)
      flaw = fmt::format("two outputs of block {}, task {} are mixed", task.first, task.second);
  }
}

bool Script::any(bool Behaviour::* trait) const { return std::ranges::any_of(behaviours, trait); }

Script randomScript(Timeline& time, uint32_t mostCores) {
  const std::array queues{"main", "main", "other", "capped"};
  const std::string queue = queues.at(time.between(0, queues.size() - 1));
  Script script{
      {.sql = "simulated",
       .settings = {{"task_retries", "100"}, {"exchange", time.chance(0.2) ? "spool" : "local"}, {"queue", queue}}}};
  if (time.chance(0.2)) {
    const uint32_t cores = time.between(1, std::min(mostCores, queue == "capped" ? 2U : 8U));
    script.spec.settings["container_cores"] = std::to_string(cores);
  }
  const bool isHog = time.chance(0.05);
  const uint32_t mostTasks = time.chance(0.1) ? 40 : 6;
  const bool mayDiffer = time.chance(0.6);
  std::vector<BlockSpec> tables;
  for (uint32_t statements = time.between(1, 3); script.statements.size() < statements;) {
    Statement& statement = script.statements.emplace_back(static_cast<Statement::Kind>(time.between(0, 2)));
    std::vector<BlockSpec> readable = tables;
    for (uint32_t left = time.between(1, 4); left-- > 0;) {
      BlockSpec block{static_cast<BlockId>(script.behaviours.size()),
                      static_cast<uint32_t>(script.statements.size() - 1), "", time.between(1, 4)};
      block.tasks.resize(time.between(1, mostTasks));
      for (uint32_t input = 0; input < readable.size(); ++input) {
        if (input + 1 == readable.size() || time.chance(0.4)) addReads(time, block, readable[input], input);
      }
      if (left == 0 && statement.kind != Statement::Kind::Table) block.collect = Collect::ForScript;
      if (left > 0 && time.chance(0.15)) block.collect = Collect::ForPlanning;
      if (block.collect == Collect::No) readable.push_back(block);
      const Behaviour behaviour{.runTime = time.upTo(800ms),
                                .rerunsDiffer = mayDiffer && time.chance(0.5),
                                .hasUserError = time.chance(0.01),
                                .memoryNeeded = time.chance(0.03) ? 2 * kGiB : 0,
                                .rerunsReorder = time.chance(0.3),
                                .fillsDisks = isHog};
      // The planner cannot prove it of every block, and the others are judged by their rows.
      block.isDeterministic = !behaviour.rerunsDiffer && time.chance(0.7);
      statement.blocks.push_back(block);
      script.behaviours.push_back(behaviour);
    }
    if (statement.kind == Statement::Kind::Table) tables.push_back(statement.blocks.back());
  }
  return script;
}

Script plainScript(uint32_t tasks, Behaviour behaviour, const std::string& queue) {
  const BlockSpec block{.tasks = std::vector<TaskSpec>(tasks), .collect = Collect::ForScript};
  return {{.sql = "simulated", .settings = {{"task_retries", "100"}, {"queue", queue}}},
          {{Statement::Kind::Query, {block}}},
          {behaviour}};
}

Script shuffleScript(uint32_t producers, uint32_t partitions) {
  BlockSpec map{.id = 0, .partitionCount = partitions, .tasks = std::vector<TaskSpec>(producers)};
  BlockSpec reduce{.id = 1};
  for (uint32_t partition = 0; partition < partitions; ++partition)
    reduce.tasks.push_back({"", {{0, 0, {partition, partition + 1}, {0, producers}}}});
  return {{.sql = "simulated"}, {{Statement::Kind::Table, {map, reduce}}}, {{100ms}, {100ms}}};
}

}  // namespace bobbin::sim
