#pragma once

#include "capnp/cluster.capnp.h"
#include "common/rpc/transport.h"
#include "container_launcher/containers.h"

namespace bobbin {

/// Keeps the node registered with the coordinator, whatever restarts, and follows the orders in its heartbeats.
/// It stops the loop when the node is refused for good, or has been drained.
class CoordinatorLink {
 public:
  CoordinatorLink(const AgentConfig& config, const Secret& secret, NodeInfo node, rpc::EventLoop& loop,
                  rpc::Transport& transport, Containers& containers, WorkDirs& dirs);

  /// Asks to be drained, for at most `drain_timeout`.
  void beginStopping();
  bool isStopping() const { return stopping_; }
  bool isRegistered() const { return session_.has_value(); }
  /// Why the coordinator will never accept the node; empty if it has not said so.
  const std::string& refusal() const { return refusal_; }

 private:
  kj::Promise<void> stayRegistered(Duration pause);
  kj::Promise<void> registerWith(rpc::Peer& peer);
  void beginSession(wire::NodeSession::Client session, const ClusterSettings& cluster);
  kj::Promise<void> beatForever();
  kj::Promise<void> beat();

  template <typename Request>
  void notify(Request request);

  const AgentConfig& config_;
  const Secret& secret_;
  const NodeInfo node_;
  rpc::EventLoop& loop_;
  rpc::Transport& transport_;
  Containers& containers_;
  WorkDirs& dirs_;
  std::optional<wire::NodeSession::Client> session_;
  Duration nodeTimeout_{};
  bool stopping_ = false;
  std::string lastProblem_;
  std::string refusal_;
};

}  // namespace bobbin
