#include "planner/observed_cluster.h"

#include <fmt/format.h>

#include <numeric>

namespace bobbin {

void ObservedCluster::submit(BlockSpec block, const BlockOutput& estimate) {
  outputs_[block.id] = estimate;
  if (real_) real_->submit(block, estimate);
  blocks.push_back(std::move(block));
}

BlockOutput ObservedCluster::await(BlockId block) {
  if (real_) outputs_[block] = real_->await(block);
  return outputs_.at(block);
}

void ObservedCluster::registerStaging(const StagingDirectory& directory) {
  if (real_) real_->registerStaging(directory);
}

string ObservedCluster::describe() const {
  string text = blocks.empty() ? "The statement needs no block.\n" : "";
  for (const BlockSpec& block : blocks) {
    const BlockDescription& about = block.description;
    const BlockOutput& output = outputs_.at(block.id);
    text += fmt::format("Block {}, {} task(s): {}\n  to: {}\n  {}: {} rows, {}\n", block.id, block.tasks.size(),
                        about.operators, about.output, isDryRun() ? "estimated" : "measured", output.rows,
                        formatBytes(std::reduce(output.taskBytes.begin(), output.taskBytes.end())));
    for (const string& decision : about.decisions) text += "  decision: " + decision + "\n";
    if (about.fallback) text += fmt::format("  fallback {}: {}\n", about.fallback->code, about.fallback->message);
  }
  return text;
}

}  // namespace bobbin
