#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "common/log.h"
#include "tests/simulator/simulation.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using bobbin::sim::Mutation;
  uint64_t first = 0;
  uint64_t seeds = 10'000;
  std::optional<uint64_t> replay;
  Mutation mutation = Mutation::None;
  CLI::App app("Runs the coordinator's core against simulated nodes and faults.");
  app.add_option("--seeds", seeds, "How many seeds to run; default 10000");
  app.add_option("--first", first, "The first seed");
  app.add_option("--replay", replay, "Run this one seed, with the coordinator's log");
  const std::map<std::string, Mutation> mutations{{"fingerprints", Mutation::NoFingerprints},
                                                  {"deduplication", Mutation::NoDeduplication}};
  app.add_option("--without", mutation, "Remove a safeguard, to see the checks fail")
      ->transform(CLI::CheckedTransformer(mutations));
  CLI11_PARSE(app, argc, argv);
  if (replay) std::tie(first, seeds) = std::pair(*replay, 1);
  bobbin::log::mute(!replay);

  uint64_t failed = 0;
  std::map<std::string, uint64_t> endings;
  for (uint64_t seed = first; seed < first + seeds; ++seed) {
    const bobbin::sim::Outcome outcome = bobbin::sim::simulate(seed, mutation);
    for (const auto& [ending, count] : outcome.endings) endings[ending] += count;
    if (outcome.violation.empty()) continue;
    fmt::print("seed {}: {}\n", seed, outcome.violation);
    ++failed;
  }
  fmt::print("jobs: {}\n{} passed, {} failed\n", endings, seeds - failed, failed);
  return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
