// Usage: scale NODES TASKS PARTITIONS   Prints the seconds spent in the coordinator's core, and the peak bytes of
// memory.

#include <fmt/format.h>
#include <sys/resource.h>

#include "common/log.h"
#include "tests/simulator/simulation.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 4) return EXIT_FAILURE;
  const auto count = [&](int index) { return bobbin::parseCount(argv[index], 1, 10'000'000); };
  bobbin::log::mute();
  const bobbin::Duration inCore = bobbin::sim::simulateAtScale(count(1), count(2), count(3));
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{} {}\n", bobbin::toSeconds(inCore), usage.ru_maxrss * bobbin::kKiB);
}
