#pragma once

#include <deque>
#include <set>

#include "coordinator/core/coordinator.h"
#include "tests/simulator/workload.h"

namespace bobbin::sim {

/// A bug to put into the exchange, to show that the checks would find it.
enum class Mutation : uint8_t { None, NoFingerprints, NoDeduplication };

class SimNode;
class SimCoordinator;

using Disk = std::map<AttemptId, std::shared_ptr<const Data>>;

/// All that outlasts a process.
struct World {
  World(uint64_t seed, Mutation mutation);
  ~World();

  SimNode& addNode(Resources size);
  void submit(const JobId& id, Script script);
  /// What a reader of these handles gets, or why it fails.
  std::variant<Data, Failure> fetch(ExchangeKind exchange, const std::vector<SourceHandle>& handles) const;

  Timeline time;
  const Mutation mutation;
  CoordinatorConfig config;
  /// Off, only scheduling is simulated: no data, and no journal.
  bool tracksData = true;
  /// The chance that an attempt fails, or straggles.
  double taskFaultRate = 0;

  std::map<NodeName, std::unique_ptr<SimNode>> nodes;
  Disk spool;
  std::map<JobId, Script> scripts;

  // The state directory.
  std::vector<JournaledJob> journal;
  /// Whose records were appended since the last sync, in order.
  std::vector<JobId> unsynced;
  std::map<JobId, JobStatus> history;
  /// A collected file's path is its index here.
  std::deque<Data> collected;
  std::set<std::string> staging;
  /// By target: the collected file that was published there.
  std::map<std::string, std::string> published;
  /// By job: the collected files that its script acted on, as its last planner saw it.
  std::map<JobId, std::vector<std::string>> facts;

  uint32_t epoch = 0;
  /// Null while it is down.
  std::shared_ptr<SimCoordinator> coordinator;
  Duration timeInCore{};
};

}  // namespace bobbin::sim
