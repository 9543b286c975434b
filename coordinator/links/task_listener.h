#pragma once

#include "capnp/task.capnp.h"
#include "coordinator/links/link_context.h"

namespace bobbin {

/// Serves the runners' calls, turning each into an event, and answers a held `getTask` when the core assigns work.
class TaskListener : public Runners {
 public:
  explicit TaskListener(LinkContext& context) : context_(context) {}

  /// Fails the current call unless the core launched this container for this session.
  wire::TaskListener::Client attach(const SessionId& session, const ContainerId& container);
  void assign(const ContainerId& container, const Assignment& assignment) override;
  /// Answers the held calls of containers that have ended.
  void dismissEnded();

 private:
  class Line;

  struct HeldCall {
    capnp::CallContext<wire::TaskListener::GetTaskParams, wire::TaskListener::GetTaskResults> call;
    kj::Own<kj::PromiseFulfiller<void>> answer;
  };

  const Container* findContainer(const ContainerId& id) const;

  LinkContext& context_;
  std::map<ContainerId, HeldCall> held_;
};

}  // namespace bobbin
