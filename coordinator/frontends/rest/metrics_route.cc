#include "common/http/metrics.h"
#include "coordinator/frontends/rest/route.h"

namespace bobbin {
namespace {

using Counts = std::map<std::string, uint64_t>;

/// A series that appears only once it counts something would hide its first increase.
Counts withFinalStates(Counts counts) {
  counts.insert({{"SUCCEEDED", 0}, {"FAILED", 0}, {"KILLED", 0}});
  return counts;
}

void addCluster(http::Metrics& metrics, const Coordinator& core) {
  Counts nodes{{"RUNNING", 0}, {"DRAINING", 0}, {"UNHEALTHY", 0}, {"LOST", 0}};
  Resources capacity;
  Resources used;
  for (const auto& [name, node] : core.resources().nodes()) {
    ++nodes[node.state()];
    if (node.connected) capacity = capacity + node.info.capacity;
    used = used + node.used;
  }
  metrics.add("bobbin_nodes", "Nodes by state.", "state", nodes);
  metrics.add("bobbin_cores", "Cores of the connected nodes.", capacity.cores);
  metrics.add("bobbin_cores_used", "Cores held by containers.", used.cores);
  metrics.add("bobbin_memory_bytes", "Memory of the connected nodes.", capacity.memory);
  metrics.add("bobbin_memory_used_bytes", "Memory held by containers.", used.memory);
  metrics.add("bobbin_containers", "Live containers.", core.resources().containers().size());
}

void addJobs(http::Metrics& metrics, const Coordinator& core, const CoordinatorConfig& config) {
  Counts queued;
  for (const QueueConfig& queue : config.queues) queued[queue.name] = 0;
  Counts running = queued;
  Counts cores = queued;
  for (const Job& job : core.jobs()) {
    ++(job.state() == Job::State::Queued ? queued : running)[job.queue().name];
    cores[job.queue().name] += job.scheduler().cores();
  }
  metrics.add("bobbin_jobs_queued", "Jobs that wait to start.", "queue", queued);
  metrics.add("bobbin_jobs_running", "Running jobs.", "queue", running);
  metrics.add("bobbin_queue_cores_used", "Cores held by each queue.", "queue", cores);

  const Counters& totals = core.counters();
  metrics.add("bobbin_jobs_ended_total", "Jobs by final state.", "state", withFinalStates(totals.jobs));
  metrics.add("bobbin_attempts_ended_total", "Task attempts by final state.", "state",
              withFinalStates(totals.attempts));
  metrics.add("bobbin_speculative_attempts_total", "Copies started for stragglers.", totals.speculativeAttempts);
  metrics.add("bobbin_outputs_lost_total", "Finished task outputs that were lost.", totals.outputsLost);
  metrics.add("bobbin_containers_launched_total", "Containers launched.", totals.containersLaunched);
  metrics.add("bobbin_nodes_lost_total", "Times that a node was lost.", totals.nodesLost);
  metrics.add("bobbin_shuffled_bytes_total", "Bytes that finished tasks wrote to exchanges.", totals.shuffledBytes);
}

}  // namespace

void serveMetrics(const Call& call) {
  const CoordinatorConfig& config = call.api.links.config;
  http::Metrics metrics;
  metrics.add("bobbin_state_dir_free_bytes", "Free space in state_dir.", freeBytes(config.stateDir));
  call.api.onLoop([&](const Coordinator& core) {
    addCluster(metrics, core);
    addJobs(metrics, core, config);
  });
  call.responder.send(metrics.response());
}

}  // namespace bobbin
