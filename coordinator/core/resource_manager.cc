#include "coordinator/core/resource_manager.h"

#include <numeric>

#include "common/invariant.h"
#include "common/log.h"
#include "common/units.h"

namespace bobbin {
namespace {

constexpr size_t kStrikesToExclude = 3;
constexpr std::chrono::seconds kStrikeMemory(60);
constexpr std::chrono::seconds kExclusion(60);
/// By then the agent's own checks have seen a disk that is really bad.
constexpr std::chrono::seconds kDiskExclusion(5);
constexpr size_t kEndedContainersKept = 1000;

int64_t freeCores(const Node& node) { return int64_t{node.info.capacity.cores} - node.used.cores; }

void enterInBooks(Node& node, const Container& container) {
  if (container.pause) {
    node.pausedMemory += container.pause->footprint;
  } else {
    node.used = node.used + container.resources;
  }
}

void takeOffBooks(Node& node, const Container& container) {
  if (container.pause) {
    node.pausedMemory -= container.pause->footprint;
  } else {
    invariant(node.used.covers(container.resources), "a node frees only what it has given out");
    node.used = node.used - container.resources;
  }
}

bool isBarred(const Node& node, const ContainerRequest& request) {
  return request.barred && request.barred->contains(node.info.name);
}

}  // namespace

Resources Node::free() const {
  // A restarted container overlaps its predecessor for a moment.
  const Resources& all = info.capacity;
  return {all.cores - std::min(used.cores, all.cores), all.memory - std::min(used.memory, all.memory)};
}

const char* Node::state() const {
  if (!connected) return "LOST";
  if (isDraining()) return "DRAINING";
  return problem.empty() && diskError.empty() ? "RUNNING" : "UNHEALTHY";
}

const char* toString(ContainerState state) {
  switch (state) {
    case ContainerState::Launching:
      return "LAUNCHING";
    case ContainerState::Running:
      return "RUNNING";
    case ContainerState::Exited:
      return "EXITED";
    case ContainerState::Killed:
      return "KILLED";
    case ContainerState::Lost:
      break;
  }
  return "LOST";
}

bool ResourceManager::RoomOrder::operator()(const RoomKey& left, const RoomKey& right) const {
  const auto& [leftBusy, leftLaunch, leftNode] = left;
  const auto& [rightBusy, rightLaunch, rightNode] = right;
  return std::tie(leftBusy, leftLaunch, leftNode->info.name) < std::tie(rightBusy, rightLaunch, rightNode->info.name);
}

void ResourceManager::index(const Node& node) {
  if (!node.isUsable()) return;
  if (!node.excludedUntil) ++trustedNodes_;
  if (freeCores(node) > 0) nodesWithRoom_.emplace(-freeCores(node), node.lastLaunch, &node);
}

void ResourceManager::unindex(const Node& node) {
  if (!node.isUsable()) return;
  if (!node.excludedUntil) --trustedNodes_;
  nodesWithRoom_.erase({-freeCores(node), node.lastLaunch, &node});
}

const Node* ResourceManager::findNode(const NodeName& name) const {
  const auto found = nodes_.find(name);
  return found == nodes_.end() ? nullptr : &found->second;
}

void ResourceManager::forgetNode(const NodeName& name) {
  unindex(nodes_.at(name));
  nodes_.erase(name);
}

void ResourceManager::strike(const NodeName& name, TimePoint now) {
  if (!findNode(name)) return;
  std::deque<TimePoint>& strikes = nodes_.at(name).strikes;
  strikes.push_back(now);
  while (now - strikes.front() > kStrikeMemory) strikes.pop_front();
  if (strikes.size() >= kStrikesToExclude) exclude(name, now);
}

void ResourceManager::exclude(const NodeName& name, TimePoint now, std::string diskError) {
  if (!findNode(name)) return;
  log::warn("node excluded", {{"node", name}, {"reason", diskError.empty() ? "it keeps failing" : diskError}});
  updateNode(name, [&](Node& node) {
    node.excludedUntil = now + (diskError.empty() ? kExclusion : kDiskExclusion);
    node.diskError = std::move(diskError);
    node.strikes.clear();
  });
}

void ResourceManager::expireExclusions(TimePoint now) {
  for (const auto& [name, current] : nodes_) {
    if (!current.excludedUntil || now < *current.excludedUntil) continue;
    updateNode(name, [](Node& node) {
      node.excludedUntil.reset();
      node.diskError.clear();
    });
  }
}

Resources ResourceManager::sizeOn(const Node& node, const ContainerRequest& request) {
  const Resources& capacity = node.info.capacity;
  // One core per container wastes nothing on locks. A large node gets fewer, larger containers, which share
  // one copy of each broadcast table.
  constexpr uint32_t kLargeNodeCores = 16;
  const uint32_t natural = capacity.cores < kLargeNodeCores ? 1 : std::gcd(capacity.cores, 4U);
  const uint32_t cores = request.cores.value_or(natural);
  return {cores, request.memory.value_or(capacity.memory / capacity.cores * cores)};
}

std::optional<Resources> ResourceManager::sizeWithin(const Node& node, Resources room,
                                                     const ContainerRequest& request) {
  room.cores = std::min(room.cores, request.mostCores);
  ContainerRequest fitted = request;
  if (!request.cores) {
    const uint64_t memoryPerCore = std::max<uint64_t>(node.info.capacity.memory / node.info.capacity.cores, 1);
    const uint64_t withMemory = request.memory ? room.cores : room.memory / memoryPerCore;
    fitted.cores = std::min<uint64_t>({sizeOn(node, request).cores, room.cores, withMemory});
  }
  const Resources size = sizeOn(node, fitted);
  return size.cores > 0 && room.covers(size) ? std::optional(size) : std::nullopt;
}

bool ResourceManager::couldHold(const Node& node, const ContainerRequest& request) const {
  return accepts(node) && !isBarred(node, request) && node.info.capacity.covers(sizeOn(node, request));
}

bool ResourceManager::permits(const Node& node, const ContainerRequest& request) const {
  if (!node.isUsable() || isBarred(node, request) || !node.info.capacity.covers(sizeOn(node, request))) return false;
  const bool shunned = node.info.name == request.avoided;
  if (accepts(node) && !shunned) return true;
  if (request.speculative) return false;
  // A shunned or excluded node will do when no better one could ever hold the container.
  return std::ranges::none_of(nodes_, [&](const auto& other) {
    return couldHold(other.second, request) && (!accepts(node) || other.first != request.avoided);
  });
}

bool ResourceManager::suits(const Container& container, const ContainerRequest& request) const {
  return container.resources.memory >= request.memory.value_or(0) && permits(nodes_.at(container.node), request);
}

const Node* ResourceManager::findCapable(const ContainerRequest& request) const {
  for (const auto& [name, node] : nodes_) {
    if (permits(node, request)) return &node;
  }
  return nullptr;
}

const Node* ResourceManager::findRoom(const ContainerRequest& request, const NodeName& reserved) const {
  const auto fits = [&](const Node& node) {
    return node.info.name != reserved && sizeWithin(node, node.free(), request) && permits(node, request);
  };
  if (const Node* preferred = findNode(request.preferred); preferred && fits(*preferred)) return preferred;
  for (const auto& [busy, launch, node] : nodesWithRoom_) {
    if (fits(*node)) return node;
  }
  return nullptr;
}

bool ResourceManager::anyNodeIsLargeEnough(const ContainerRequest& request) const {
  return std::ranges::any_of(
      nodes_, [&](const auto& entry) { return entry.second.info.capacity.covers(sizeOn(entry.second, request)); });
}

Slots ResourceManager::slotsFor(const ContainerRequest& request) const {
  Slots slots{0, UINT64_MAX, UINT32_MAX};
  for (const auto& [name, node] : nodes_) {
    const Resources size = sizeOn(node, request);
    const Resources& capacity = node.info.capacity;
    if (!node.isUsable() || !capacity.covers(size)) continue;
    slots.count += std::min<uint64_t>(capacity.cores / size.cores, capacity.memory / size.memory);
    slots.smallestMemory = std::min(slots.smallestMemory, size.memory);
    slots.fewestCores = std::min(slots.fewestCores, size.cores);
  }
  if (slots.count == 0) return {0, request.memory.value_or(kGiB), 1};
  return slots;
}

uint64_t ResourceManager::largestMemory() const {
  uint64_t largest = 0;
  for (const auto& [name, node] : nodes_) {
    if (node.isUsable()) largest = std::max(largest, node.info.capacity.memory);
  }
  return largest;
}

Container& ResourceManager::addContainer(Container container) {
  updateNode(container.node, [&](Node& node) {
    enterInBooks(node, container);
    node.containers.insert(container.id);
    node.lastLaunch = ++launches_;
  });
  const ContainerId id = container.id;
  return containers_.emplace(id, std::move(container)).first->second;
}

Container* ResourceManager::findContainer(const ContainerId& id) {
  const auto found = containers_.find(id);
  return found == containers_.end() ? nullptr : &found->second;
}

void ResourceManager::markStopping(Container& container, ContainerState endsAs, std::string reason) {
  if (container.endsAs) return;
  container.endsAs = endsAs;
  container.endReason = std::move(reason);
  ++stoppingCount_;
}

void ResourceManager::setPause(Container& container, std::optional<Container::Pause> pause) {
  updateNode(container.node, [&](Node& node) {
    takeOffBooks(node, container);
    container.pause = pause;
    enterInBooks(node, container);
  });
}

void ResourceManager::removeContainer(const ContainerId& id, WallMicros now) {
  Container container = std::move(containers_.extract(id).mapped());
  updateNode(container.node, [&](Node& node) {
    takeOffBooks(node, container);
    node.containers.erase(container.id);
  });
  if (container.endsAs) --stoppingCount_;
  container.state = container.endsAs.value_or(ContainerState::Lost);
  container.endedAt = now;
  ended_.push_back(std::move(container));
  if (ended_.size() > kEndedContainersKept) ended_.pop_front();
}

}  // namespace bobbin
