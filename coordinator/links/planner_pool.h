#pragma once

#include "common/rpc/nursery.h"
#include "coordinator/links/link_context.h"

namespace bobbin {

/// Runs a planner process for each job. One that dies, or passes `planner_memory`, fails its job and nothing else.
class PlannerPool : public Planners {
 public:
  explicit PlannerPool(LinkContext& context);
  ~PlannerPool() noexcept override;

  void send(const JobId& job, const ToPlanner& message) override;
  void stop(const JobId& job) override;
  /// Runs `next` once the job has no planner process.
  void afterExit(const JobId& job, std::function<void()> next);
  void enforceMemory();

 private:
  struct Planner;

  void start(const JobId& job);
  kj::Promise<void> listen(Planner& planner);
  void onChild(const ChildEvent& event);

  LinkContext& context_;
  const Fd log_;
  std::map<JobId, std::unique_ptr<Planner>> planners_;
  rpc::Nursery nursery_;
};

}  // namespace bobbin
