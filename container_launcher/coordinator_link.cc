#include "container_launcher/coordinator_link.h"

#include "common/log.h"
#include "common/version.h"
#include "protocol/wire.h"

namespace bobbin {
namespace {

constexpr Duration kShortestPause = std::chrono::milliseconds(10);
constexpr Duration kLongestPause = std::chrono::milliseconds(300);
constexpr Duration kRegistrationTimeout = std::chrono::seconds(15);

kj::Promise<void> failAfter(rpc::EventLoop& loop, Duration limit) {
  return loop.sleep(limit).then([] { rpc::refuse("it does not answer"); });
}

/// Nothing more is needed: a broken session is noticed by the next heartbeat.
constexpr auto logUnheard = [](kj::Exception&& error) {
  log::info("a report did not reach the coordinator", {{"reason", rpc::reasonOf(error)}});
};

}  // namespace

CoordinatorLink::CoordinatorLink(const AgentConfig& config, const Secret& secret, NodeInfo node, rpc::EventLoop& loop,
                                 rpc::Transport& transport, Containers& containers, WorkDirs& dirs)
    : config_(config),
      secret_(secret),
      node_(std::move(node)),
      loop_(loop),
      transport_(transport),
      containers_(containers),
      dirs_(dirs) {
  loop_.detach(stayRegistered(kShortestPause));
}

kj::Promise<void> CoordinatorLink::stayRegistered(Duration pause) {
  return transport_.connect(config_.coordinatorRpc)
      .then([this](kj::Own<rpc::Peer> peer) {
        auto hungUp = peer->onDisconnect().then([] { rpc::refuse("it hung up"); });
        auto session = registerWith(*peer).exclusiveJoin(failAfter(loop_, kRegistrationTimeout)).then([this] {
          return beatForever();
        });
        return session.exclusiveJoin(kj::mv(hungUp)).attach(kj::mv(peer));
      })
      .catch_([this, pause](kj::Exception&& error) {
        const Duration next = session_ ? kShortestPause : std::min(2 * pause, kLongestPause);
        session_.reset();
        containers_.endSession();
        const std::string problem = rpc::reasonOf(error);
        if (!refusal_.empty()) {
          loop_.stop();
        } else if (stopping_) {
          log::warn("lost the coordinator while draining", {{"reason", problem}});
          loop_.stop();
        } else if (problem != lastProblem_) {
          lastProblem_ = problem;
          log::warn("waiting for the coordinator",
                    {{"address", config_.coordinatorRpc.toString()}, {"reason", problem}});
        }
        return loop_.sleep(next).then([this, next] { return stayRegistered(next); });
      });
}

kj::Promise<void> CoordinatorLink::registerWith(rpc::Peer& peer) {
  auto request = peer.bootstrap().castAs<wire::CoordinatorGate>().registerNodeRequest();
  request.setToken(wire::text(secret_.daemonToken()));
  request.setProtocol(kProtocolVersion);
  request.setDuckdb(kDuckDbVersion);
  wire::write(request.initNode(), node_);
  return request.send().then([this, &peer](auto reply) {
    refusal_ = wire::read(reply.getRefusal());
    if (!refusal_.empty()) rpc::refuse(refusal_);
    beginSession(reply.getSession(), wire::read(reply.getCluster()));
    peer.breakWhenUnreachableFor(nodeTimeout_);
  });
}

template <typename Request>
void CoordinatorLink::notify(Request request) {
  loop_.detach(request.send().ignoreResult().catch_(logUnheard));
}

void CoordinatorLink::beginSession(wire::NodeSession::Client session, const ClusterSettings& cluster) {
  log::info("registered", {{"node", node_.name}, {"coordinator", config_.coordinatorRpc.toString()}});
  session_ = kj::mv(session);
  nodeTimeout_ = cluster.nodeTimeout;
  lastProblem_.clear();
  containers_.beginSession(cluster, {[this](const ContainerId& id, pid_t pid) {
                                       auto request = session_.value().containerStartedRequest();
                                       request.setId(wire::text(id));
                                       request.setPid(pid);
                                       notify(kj::mv(request));
                                     },
                                     [this](const ContainerExit& exit) {
                                       auto request = session_.value().containerExitedRequest();
                                       wire::write(request.initExit(), exit);
                                       notify(kj::mv(request));
                                     }});
}

kj::Promise<void> CoordinatorLink::beatForever() {
  // Far longer than the node's own timeout, so that a paused coordinator finds its containers still at work.
  const Duration lease = std::max<Duration>(std::chrono::seconds(60), 6 * nodeTimeout_);
  const Duration period = std::min<Duration>(nodeTimeout_ / 4, std::chrono::milliseconds(stopping_ ? 50 : 500));
  return beat()
      .exclusiveJoin(failAfter(loop_, lease))
      .then([this, period] { return loop_.sleep(period); })
      .then([this] { return beatForever(); });
}

kj::Promise<void> CoordinatorLink::beat() {
  const std::set<ContainerId> alive = containers_.alive();
  auto request = session_.value().heartbeatRequest();
  wire::write(
      request.initReport(),
      NodeReport{
          {alive.begin(), alive.end()}, dirs_.jobsWithFiles(), dirs_.problem(), stopping_, dirs_.room(), dirs_.use()});
  return request.send().then([this, stopping = stopping_, pauses = containers_.pauseCount()](auto reply) {
    const NodeOrders orders = wire::read(reply.getOrders());
    for (const ContainerId& id : orders.stopContainers) containers_.stop(id);
    containers_.pauseOnly(orders.pausedContainers, pauses);
    for (const JobId& job : orders.releaseJobs) containers_.releaseJob(job);
    if (stopping && orders.drained) loop_.stop();
  });
}

void CoordinatorLink::beginStopping() {
  if (!session_) return loop_.stop();
  log::info("draining before exit", {{"limit", formatDuration(config_.drainTimeout)}});
  stopping_ = true;
  loop_.detach(beat().catch_(logUnheard));
  loop_.detach(loop_.sleep(config_.drainTimeout).then([this] { loop_.stop(); }));
}

}  // namespace bobbin
