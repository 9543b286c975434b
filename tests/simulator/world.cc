#include "tests/simulator/world.h"

#include "tests/simulator/sim_coordinator.h"
#include "tests/simulator/sim_node.h"

namespace bobbin::sim {

World::World(uint64_t seed, Mutation mutation) : time(seed), mutation(mutation) {
  config.nodeTimeout = 2s;
  config.noNodeTimeout = 10min;
  config.queues = {
      {.name = "main", .weight = 2}, {.name = "other"}, {.name = "capped", .maxCores = 2, .maxRunningJobs = 1}};
}

World::~World() = default;

SimNode& World::addNode(Resources size) {
  const NodeName name = "node-" + std::to_string(nodes.size());
  return *(nodes[name] = std::make_unique<SimNode>(*this, name, size));
}

void World::submit(const JobId& id, Script script) {
  const AcceptedJob job{id, std::make_shared<const JobSpec>(script.spec), time.wallTime()};
  scripts[id] = std::move(script);
  journal.accept(job);
  if (coordinator) coordinator->receive(JobSubmitted{job});
}

std::variant<Data, Failure> World::fetch(ExchangeKind exchange, const std::vector<SourceHandle>& handles,
                                         const SimNode* reader) const {
  Data data;
  if (!tracksData) return data;
  for (const SourceHandle& handle : handles) {
    std::set<TaskIndex> seen;
    for (const SinkLocation& sink : *handle.sinks) {
      const AttemptId id{handle.exchange.job, handle.exchange.block, sink.task, sink.attempt};
      const SimNode* node = exchange == ExchangeKind::Local ? nodes.at(sink.address).get() : nullptr;
      if (node && !node->servesFetchesTo(reader))
        return Failure{ErrorKind::FetchFailed, "the node does not answer", id};
      const Disk& disk = node ? node->disk : spool;
      if (!disk.contains(id)) return Failure{ErrorKind::OutputLost, "the file is gone", id};
      data.absorb(*disk.at(id));
      if (!seen.insert(sink.task).second) data.flaw = "a task's output was delivered twice";
    }
  }
  return data;
}

}  // namespace bobbin::sim
