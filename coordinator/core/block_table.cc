#include "coordinator/core/block_table.h"

#include "common/invariant.h"
#include "coordinator/core/session.h"

namespace bobbin {

auto BlockTable::openTasks() {
  const auto isOpen = [](const SubQuery& block) { return !block.isClosed(); };
  const auto tasksOf = [](SubQuery& block) -> std::deque<Task>& { return block.tasks(); };
  return from(0) | std::views::filter(isOpen) | std::views::transform(tasksOf) | std::views::join;
}

SubQuery& BlockTable::add(BlockSpec spec, BlockId origin) {
  const BlockId id = spec.id;
  invariant(id >= nextId_, "blocks come in the order of their ids");
  nextId_ = id + 1;
  return blocks_.try_emplace(id, session_, std::move(spec), origin).first->second;
}

SubQuery* BlockTable::find(BlockId id) {
  const auto found = blocks_.find(id);
  return found == blocks_.end() ? nullptr : &found->second;
}

Task* BlockTable::findTask(const AttemptId& id) {
  SubQuery* block = id.job == session_.id() ? find(id.block) : nullptr;
  return block && id.task < block->tasks().size() ? &block->tasks()[id.task] : nullptr;
}

void BlockTable::dropFrom(BlockId first) {
  for (SubQuery& block : from(first)) {
    for (Task& task : block.tasks()) task.uncharge();
  }
  blocks_.erase(blocks_.lower_bound(first), blocks_.end());
  nextId_ = first;
}

void BlockTable::closeAllBut(const std::vector<BlockId>& tables) {
  const std::set<BlockId> isTable(tables.begin(), tables.end());
  std::set<BlockId> lineage = isTable;
  std::set<BlockId> keepsOutput = isTable;
  std::set<BlockId> statementsOfTables;
  for (SubQuery& block : from(0) | std::views::reverse) {
    if (!lineage.contains(block.id())) {
      if (!block.isClosed()) block.close();
      continue;
    }
    lineage.insert(block.inputs().begin(), block.inputs().end());
    if (isTable.contains(block.id())) {
      keepsOutput.insert(block.inputs().begin(), block.inputs().end());
      statementsOfTables.insert(block.origin());
    }
    if (!keepsOutput.contains(block.id()) && !statementsOfTables.contains(block.origin())) block.evict();
  }
}

void BlockTable::forgetClosed() {
  // A table must not change unnoticed once the record of who read it has gone.
  for (const SubQuery& block : from(0) | std::views::reverse) {
    if (!block.isClosed() || !block.actedOnBy()) continue;
    for (const BlockId input : block.inputs()) {
      if (SubQuery* known = find(input)) known->noteActedOnBy(*block.actedOnBy());
    }
  }
  std::erase_if(blocks_, [](const auto& entry) { return entry.second.isClosed(); });
}

void BlockTable::cancelTasks() {
  for (SubQuery& block : from(0)) block.cancelTasks();
}

void BlockTable::chargeDisk(const NodeName& node, int64_t bytes) {
  uint64_t& onNode = diskBytesByNode_[node];
  invariant(bytes >= 0 || onNode >= static_cast<uint64_t>(-bytes), "only what was charged is given back");
  onNode += bytes;
  diskBytes_ += bytes;
}

uint64_t BlockTable::diskBytesOn(const NodeName& node) const {
  const auto found = diskBytesByNode_.find(node);
  return found == diskBytesByNode_.end() ? 0 : found->second;
}

void BlockTable::evictFrom(const NodeName& node) {
  if (session_.exchanges().outlivesNodes()) return;
  for (Task& task : openTasks()) {
    if (task.output() && task.output()->node == node) task.evictOutput();
  }
}

void BlockTable::nodeLost(const NodeName& node) {
  if (session_.exchanges().outlivesNodes()) return;
  for (Task& task : openTasks()) {
    if (task.hasOutputOn(node)) task.outputIsAway();
  }
}

void BlockTable::nodeRegistered(const Node& node) {
  for (Task& task : openTasks()) task.restoreOutput(node);
}

bool BlockTable::holdsOutputOn(const NodeName& node) {
  if (session_.exchanges().outlivesNodes()) return false;
  return std::ranges::any_of(openTasks(), [&](const Task& task) { return task.hasOutputOn(node); });
}

bool BlockTable::hasOutputOnUnknownNode() {
  const ResourceManager& resources = session_.context().resources;
  return std::ranges::any_of(openTasks(), [&](const Task& task) {
    return task.state() != Task::State::Succeeded && task.mayHaveFiles() && task.output() &&
           !resources.findNode(task.output()->node);
  });
}

}  // namespace bobbin
