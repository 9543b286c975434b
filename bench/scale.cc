// Usage: scale NODES TASKS PARTITIONS   Prints the seconds spent in the coordinator's core, those of them that a
// restart took, and the peak bytes of memory.

#include <fmt/format.h>

#include "common/file.h"
#include "common/log.h"
#include "tests/simulator/simulation.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 4) return EXIT_FAILURE;
  const auto count = [&](int index) { return bobbin::parseCount(argv[index], 1, 10'000'000); };
  bobbin::log::mute();
  const auto [inCore, toResume] = bobbin::sim::simulateAtScale(count(1), count(2), count(3));
  // `getrusage` would count the peak of the process that started this one.
  constexpr std::string_view kPeak = "VmHWM:";
  const std::string status = bobbin::readFile("/proc/self/status");
  const uint64_t peakKiB = std::stoull(status.substr(status.find(kPeak) + kPeak.size()));
  fmt::print("{} {} {}\n", bobbin::toSeconds(inCore), bobbin::toSeconds(toResume), peakKiB * bobbin::kKiB);
}
