#pragma once

#include "planner/cut/cut_context.h"

namespace bobbin {

/// Stands in for the cluster while a connection's statement has no job. It takes what the planner has computed by
/// itself, and stops the statement at the first sign of other work.
class InquiryCluster : public Cluster {
 public:
  void submit(BlockSpec block, const BlockOutput&) override {
    if (!block.tasks.empty()) expectWork();
    pages = std::move(block.plannerPages);
  }
  BlockOutput await(BlockId block) override { return {.block = block}; }
  void registerStaging(const StagingDirectory&) override { expectWork(); }
  bool isDryRun() const override { return false; }

  void expectWork() override {
    needsJob = true;
    throw duckdb::InterruptException();
  }

  bool needsJob = false;
  std::vector<std::string> pages;
};

}  // namespace bobbin
