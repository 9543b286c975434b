#pragma once

#include <memory>

#include "protocol/job_spec.h"
#include "protocol/planning.h"
#include "tests/simulator/timeline.h"

namespace bobbin::sim {

/// A task's output, as the value that each task behind it had.
struct Data {
  /// Of its rows, and of the bytes that hold them.
  uint64_t value = 0;
  uint64_t fingerprint = 0;
  uint64_t bytes = 0;
  std::map<std::pair<BlockId, TaskIndex>, uint64_t> lineage;
  /// Why it is not built from exactly one output of each task behind it; empty if it is.
  std::string flaw;

  void absorb(const Data& input);
};

/// How a block's tasks behave.
struct Behaviour {
  Duration runTime{};
  bool rerunsDiffer = false;
  bool hasUserError = false;
  uint64_t memoryNeeded = 0;
  /// Its reruns give the same rows in other bytes, as when threads order them.
  bool rerunsReorder = false;
  /// Each of its tasks writes a good part of a small disk.
  bool fillsDisks = false;
  /// Its tasks use all of their container's memory, so they cannot be paused.
  bool fillsMemory = false;
};

/// What the planner sends the runners.
struct Plan {
  uint64_t sample = 0;
  /// The block's place in its script.
  BlockId place = 0;
  uint32_t version = 0;
};

/// What a statement that makes a table leaves in its session.
struct TableChange {
  BlockId firstBlock = 0;
  uint32_t version = 0;
};

inline std::string targetOf(const JobId& job, size_t statement) { return job + "/" + std::to_string(statement); }

struct Statement {
  enum class Kind : uint8_t { Query, Table, Write };

  Kind kind = Kind::Query;
  std::vector<BlockSpec> blocks;
};

struct Script {
  JobSpec spec;
  std::vector<Statement> statements;
  /// By a block's place.
  std::vector<Behaviour> behaviours;

  bool any(bool Behaviour::* trait) const;
};

/// Its containers fit a node of that many cores.
Script randomScript(Timeline& time, uint32_t mostCores);
/// One block, whose tasks each take that long.
Script plainScript(uint32_t tasks, Behaviour behaviour, const std::string& queue);
/// Two blocks with a shuffle between them.
Script shuffleScript(uint32_t producers, uint32_t partitions);

}  // namespace bobbin::sim
