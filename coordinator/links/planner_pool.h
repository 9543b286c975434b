#pragma once

#include "common/rpc/nursery.h"
#include "coordinator/links/link_context.h"

namespace bobbin {

/// Runs a planner process for each session. One that dies, passes `planner_memory`, or is the largest when all
/// together pass `total_planner_memory`, fails its job and nothing else. For the loop's thread.
class PlannerPool : public Planners {
 public:
  explicit PlannerPool(LinkContext& context);
  ~PlannerPool() noexcept override;

  void start(PlannerId id, const SessionSpec& session) override;
  void send(PlannerId id, const ToPlanner& message) override;
  void stop(PlannerId id) override;
  /// Runs `next` once that planner's process has gone.
  void afterExit(PlannerId id, std::function<void()> next);
  void enforceMemory();

 private:
  struct Planner;

  void spawn(PlannerId id, const SessionSpec& session);
  /// Ends a planner that can no longer be talked to.
  void loseContact(Planner& planner, const kj::Exception& error);
  void killForMemory(Planner& planner, std::string reason);
  kj::Promise<void> listen(Planner& planner);
  void onChild(const ChildEvent& event);

  LinkContext& context_;
  const uint64_t totalMemory_;
  const Fd log_;
  std::map<PlannerId, std::unique_ptr<Planner>> planners_;
  rpc::Nursery nursery_;
};

}  // namespace bobbin
