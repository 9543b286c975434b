#pragma once

#include "capnp/cluster.capnp.h"
#include "coordinator/links/link_context.h"

namespace bobbin {

struct LogPiece {
  std::string text;
  bool ended = false;
};

/// What one node found when it tried the others' fetch addresses and a path.
struct ProbeResult {
  NodeName node;
  /// Why the node itself did not answer.
  std::string silence;
  std::map<NodeName, std::string> unreachable;
  std::string pathProblem;
};

/// The coordinator's sessions with the agents.
class AgentLinks : public Agents {
 public:
  explicit AgentLinks(LinkContext& context) : context_(context) {}

  /// Connects back to the node. Fails if that is not possible yet.
  kj::Promise<wire::NodeSession::Client> admit(NodeInfo node);

  void launch(const NodeName& node, const ContainerLaunch& launch) override;
  void stop(const NodeName& node, const ContainerId& container) override;
  void releaseJob(const JobId& job) override;
  void fence(const NodeName& node) override;
  void releaseExchange(const ExchangeContext& exchange);

  /// Asks `node`, or every node if it is empty. Nothing if none has the log.
  kj::Promise<std::optional<LogPiece>> readLog(const NodeName& node, const ContainerId& container, uint64_t offset);
  kj::Promise<std::vector<ProbeResult>> probe(const std::string& path);

 private:
  struct Link;
  class Session;

  template <typename Send>
  void tell(const NodeName& node, Send send);
  /// Ends the link, unless another has taken its place.
  void dropLater(std::weak_ptr<Link> link);

  LinkContext& context_;
  std::map<NodeName, std::shared_ptr<Link>> links_;
  /// Spares other nodes the job's release messages. After a restart, heartbeats make up for what is missing.
  std::map<JobId, std::set<NodeName>> nodesOfJob_;
};

}  // namespace bobbin
