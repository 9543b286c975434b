#pragma once

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <ostream>

#include "tables/directory/publish.h"
#include "tables/directory/testing/faults.h"

// What the tests of both commit protocols publish, and what they expect of it.
namespace bobbin {

/// Contents by path, relative to the directory that holds the target `out`.
using Files = std::map<std::string, std::string>;

struct Scenario {
  std::string name;
  CommitMode mode;
  Files before;
  /// By name in the target.
  Files written;
  Files after;

  friend std::ostream& operator<<(std::ostream& out, const Scenario& scenario) { return out << scenario.name; }
};

inline std::vector<Scenario> everyScenario() {
  const Files table{{"out/p=1/a", "old 1a"}, {"out/p=2/a", "old 2a"}, {"out/p=2/b", "old 2b"}, {"out/p=4/a", "old 4a"}};
  const Files written{{"p=2/a", "new 2a"}, {"p=2/c", "new 2c"}, {"p=3/q=1/a", "new 3a"}, {"p=4/a", "new 4a"}};
  Files fresh;
  for (const auto& [name, content] : written) fresh["out/" + name] = content;
  Files replaced = fresh;
  replaced["out/p=1/a"] = "old 1a";
  Files merged = replaced;
  merged["out/p=2/b"] = "old 2b";
  std::vector<Scenario> scenarios{
      {"NewFile", CommitMode::File, {}, {{"", "new"}}, {{"out", "new"}}},
      {"File", CommitMode::File, {{"out", "old"}}, {{"", "new"}}, {{"out", "new"}}},
      {"Create", CommitMode::Create, {}, written, fresh},
      {"Overwrite", CommitMode::Overwrite, table, written, fresh},
      {"OverwriteWithNothing", CommitMode::Overwrite, table, {}, {}},
      {"Merge", CommitMode::Merge, table, written, merged},
      {"MergeIntoNothing", CommitMode::Merge, {}, written, fresh},
      {"ReplacePartitions", CommitMode::ReplacePartitions, table, written, replaced},
  };
  for (Scenario& scenario : scenarios) {
    scenario.before["out2/a"] = "a neighbour";
    scenario.after["out2/a"] = "a neighbour";
  }
  return scenarios;
}

inline Scenario scenarioNamed(std::string_view name) {
  for (const Scenario& scenario : everyScenario()) {
    if (scenario.name == name) return scenario;
  }
  throw std::invalid_argument("no such scenario");
}

inline void writeWhole(ObjectWriter& writer, std::string_view content) {
  writer.write(content);
  writer.finish();
}

inline std::ostream& operator<<(std::ostream& out, Publication::Outcome outcome) {
  constexpr std::array kNames{"Published", "Abandoned", "Interrupted"};
  return out << kNames.at(static_cast<size_t>(outcome));
}

/// Repeats as the coordinator does. Faults that last are mended after a few tries.
inline Publication repeatToTheEnd(const std::function<Publication()>& publishOnce, Faults& faults) {
  for (int tries = 0; tries < 3; ++tries) {
    Publication publication = publishOnce();
    if (publication.outcome != Publication::Outcome::Interrupted) return publication;
    EXPECT_NE(publication.failure.message, "");
  }
  faults.mend();
  return publishOnce();
}

}  // namespace bobbin
