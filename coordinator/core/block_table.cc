#include "coordinator/core/block_table.h"

#include "common/invariant.h"
#include "coordinator/core/session.h"

namespace bobbin {

auto BlockTable::openTasks() {
  const auto isOpen = [](const SubQuery& block) { return !block.isClosed(); };
  const auto tasksOf = [](SubQuery& block) -> std::deque<Task>& { return block.tasks(); };
  return from(0) | std::views::filter(isOpen) | std::views::transform(tasksOf) | std::views::join;
}

SubQuery& BlockTable::add(BlockSpec spec) {
  const BlockId id = spec.id;
  invariant(id >= nextId_, "blocks come in the order of their ids");
  nextId_ = id + 1;
  return blocks_.try_emplace(id, session_, std::move(spec)).first->second;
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
  blocks_.erase(blocks_.lower_bound(first), blocks_.end());
  nextId_ = first;
}

void BlockTable::closeAllBut(const std::vector<BlockId>& kept) {
  std::set<BlockId> needed(kept.begin(), kept.end());
  for (SubQuery& block : from(0) | std::views::reverse) {
    if (needed.contains(block.id())) {
      needed.insert(block.inputs().begin(), block.inputs().end());
    } else if (!block.isClosed()) {
      block.close();
    }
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

void BlockTable::nodeLost(const NodeName& node, const std::string& reason) {
  if (session_.exchanges().outlivesNodes()) return;
  for (Task& task : openTasks()) {
    if (task.hasOutputOn(node)) task.loseOutput(true, reason);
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
    return task.state() != Task::State::Succeeded && task.output() && !resources.findNode(task.output()->node);
  });
}

}  // namespace bobbin
