#include "planner/cut/task_layout.h"

#include <fmt/format.h>

#include <numeric>

#include "common/invariant.h"
#include "planner/cut/skew.h"

namespace bobbin {
namespace {

constexpr uint64_t kMostTasksPerBranch = 100'000;

using Weights = std::vector<uint64_t>;

uint64_t sum(const Weights& weights) { return std::reduce(weights.begin(), weights.end()); }

/// At most `count` runs, none empty, of nearly equal weight.
std::vector<IndexRange> evenRuns(const Weights& weights, uint64_t count) {
  invariant(count > 0, "work is dealt out to at least one task");
  const double share = static_cast<double>(sum(weights) + weights.size()) / static_cast<double>(count);
  std::vector<IndexRange> runs;
  uint64_t passed = 0;
  uint64_t current = UINT64_MAX;
  for (uint32_t index = 0; index < weights.size(); ++index) {
    // An item belongs to the run in which its middle lies.
    const uint64_t weight = weights[index] + 1;
    const double middle = static_cast<double>(passed) + static_cast<double>(weight) / 2;
    const auto run = static_cast<uint64_t>(middle / share);
    if (run != current || count >= weights.size()) runs.push_back({index, index});
    ++runs.back().end;
    current = run;
    passed += weight;
  }
  return runs;
}

uint64_t weightOf(const Branch& branch) {
  uint64_t weight = 0;
  for (const auto& [input, which] : branch.drivers)
    weight += branch.kind == Branch::Kind::Producers ? input->blocks[which]->bytes() : input->weight();
  return weight;
}

void addFragment(vector<Fragment>& fragments, const Fragment& next) {
  if (!fragments.empty() && fragments.back().path == next.path && fragments.back().end == next.begin) {
    fragments.back().end = next.end;
  } else {
    fragments.push_back(next);
  }
}

struct TaskDraft {
  vector<InputSlice> slices;
  std::vector<ExchangeRead> reads;

  void readAll(uint32_t input, const StoredBlocks& blocks) {
    for (const auto& block : blocks) reads.push_back({input, block->id, {0, block->partitions()}, {0, block->tasks()}});
  }

  void scan(const Input& input, InputSlice slice) {
    slice.input = input.spec.id;
    slices.push_back(std::move(slice));
    for (idx_t index = 0; index < input.keyFilterBlocks.size(); ++index)
      readAll(input.spec.keyFilters[index].input, input.keyFilterBlocks[index]);
  }

  void readWhole(const Input& input) {
    if (input.spec.kind == Input::Kind::Series)
      slices.push_back({.input = input.spec.id, .first = input.first, .count = input.count});
    readAll(input.spec.id, input.blocks);
    if (!input.files) return;
    InputSlice slice;
    for (const Piece& piece : input.files->pieces()) addFragment(slice.fragments, piece.fragment);
    scan(input, std::move(slice));
  }

  string label() const {
    if (slices.empty() || slices[0].fragments.empty()) {
      return reads.empty() ? ""
                           : fmt::format("block {}, partitions {} to {}", reads[0].block, reads[0].partitions.begin,
                                         reads[0].partitions.end - 1);
    }
    const vector<Fragment>& fragments = slices[0].fragments;
    const Fragment& first = fragments[0];
    const string range = first.isWhole()
                             ? ""
                             : fmt::format(" [{}, {})", first.begin,
                                           first.end == Fragment::kToTheEnd ? "end" : std::to_string(first.end));
    return first.path + range + (fragments.size() > 1 ? fmt::format(" and {} more", fragments.size() - 1) : "");
  }
};

class Layout {
 public:
  Layout(const CutContext& context, const Flow& flow, std::vector<string>& decisions)
      : context_(context), decisions_(decisions) {
    uint64_t sharedBytes = 0;
    bool isCostly = false;
    for (const Branch& branch : flow.branches) {
      totalWeight_ += weightOf(branch);
      isCostly |= branch.isCostly;
      for (const Input* input : branch.shared) sharedBytes += input->weight() / flow.branches.size();
    }
    totalTasks_ = chooseTaskCount(sharedBytes, isCostly);
  }

  std::vector<TaskDraft> deal(const Branch& branch) {
    const double share = static_cast<double>(weightOf(branch)) / static_cast<double>(totalWeight_);
    const uint64_t count =
        std::max<uint64_t>(branch.fewestTasks, std::llround(share * static_cast<double>(totalTasks_)));
    switch (branch.kind) {
      case Branch::Kind::Files:
        return dealFiles(*branch.drivers[0].input, count);
      case Branch::Kind::KeyRanges:
        return dealKeyRanges(branch, count);
      case Branch::Kind::Partitions:
        return dealPartitions(branch, count);
      case Branch::Kind::Producers:
        return dealProducers(branch.drivers[0], count);
      case Branch::Kind::Series:
        return dealSeries(*branch.drivers[0].input, count);
      case Branch::Kind::Whole:
        break;
    }
    return {TaskDraft{}};
  }

 private:
  /// Whole waves over the cluster's slots. More waves even out the tasks, but each rebuilds what all tasks share.
  uint64_t chooseTaskCount(uint64_t sharedBytes, bool isCostly) const {
    constexpr uint64_t kEvenWaves = 4;
    constexpr uint64_t kMostWaves = 256;
    const uint64_t slots = context_.statement.slots;
    const uint64_t worthAWave = slots * std::max(16 * kMiB * context_.statement.containerCores, 100 * sharedBytes);
    const uint64_t largest = std::max(context_.largestTask(), 50 * sharedBytes);
    const uint64_t waves = std::max(std::min(totalWeight_ / worthAWave, slots > 1 ? kEvenWaves : 1),
                                    divideRoundingUp(totalWeight_, slots * largest));
    const uint64_t smallest = isCostly ? 4 * kKiB : 128 * kKiB;
    return std::clamp<uint64_t>(totalWeight_ / smallest, 1, slots * std::min(waves, kMostWaves));
  }

  /// The job's `fragment_size` overrules the count.
  uint64_t leafTaskCount(uint64_t bytes, uint64_t count) const {
    const std::optional<uint64_t>& size = context_.settings.fragmentSize;
    return size ? std::clamp<uint64_t>(divideRoundingUp(bytes, *size), 1, kMostTasksPerBranch) : count;
  }

  std::vector<TaskDraft> dealFiles(const Input& input, uint64_t count) const {
    constexpr uint64_t kPiecesPerTask = 4;
    const FileSet& files = *input.files;
    const bool bySize = context_.settings.fragmentSize.has_value();
    count = leafTaskCount(files.fileBytes(), count);
    // Splitting text costs a pass over it, so a file is split only if it would unbalance the tasks.
    const uint64_t taskBytes = divideRoundingUp(files.fileBytes(), count);
    const bool fitsWhole = std::ranges::all_of(files.pieces(), [&](const Piece& piece) {
      return piece.fileBytes <= taskBytes + (bySize ? 0 : taskBytes / 16);
    });
    const std::vector<Piece> pieces =
        fitsWhole ? files.pieces()
                  : files.splitPieces(std::max<uint64_t>(1, bySize ? taskBytes : taskBytes / kPiecesPerTask));
    Weights weights;
    for (const Piece& piece : pieces) weights.push_back(bySize ? piece.fileBytes : piece.weight);
    std::vector<TaskDraft> tasks;
    for (const IndexRange run : evenRuns(weights, count)) {
      InputSlice slice;
      for (uint32_t index = run.begin; index < run.end; ++index) addFragment(slice.fragments, pieces[index].fragment);
      tasks.emplace_back().scan(input, std::move(slice));
    }
    return tasks;
  }

  std::vector<TaskDraft> dealKeyRanges(const Branch& branch, uint64_t count) const {
    // A row group that straddles a boundary is read twice.
    constexpr uint64_t kFewestGroupsPerTask = 8;
    const uint64_t slots = context_.statement.slots;
    const Branch::Driver* coarsest = nullptr;
    uint64_t bytes = 0;
    for (const Branch::Driver& driver : branch.drivers) {
      const FileSet& files = *driver.input->files;
      bytes += files.fileBytes();
      if (!coarsest || files.pieces().size() < coarsest->input->files->pieces().size()) coarsest = &driver;
    }
    const std::vector<KeyRange>& ranges = *coarsest->input->files->clustering(coarsest->which);
    if (branch.drivers.size() > 1)
      count = std::min(count, slots * std::max<uint64_t>(1, ranges.size() / kFewestGroupsPerTask / slots));

    // Boundaries fall where the coarsest scan's row groups begin.
    std::vector<int64_t> starts;
    std::ranges::transform(ranges, std::back_inserter(starts), &KeyRange::first);
    std::ranges::sort(starts);
    starts[0] = INT64_MIN;
    Weights weights(starts.size());
    for (const auto& [input, column] : branch.drivers) {
      const std::vector<KeyRange>& own = *input->files->clustering(column);
      for (size_t piece = 0; piece < own.size(); ++piece) {
        const int64_t middle = std::midpoint(own[piece].first, own[piece].last);
        const size_t range = std::ranges::upper_bound(starts, middle) - starts.begin() - 1;
        weights[range] += input->files->pieces()[piece].weight;
      }
    }
    std::vector<TaskDraft> tasks;
    for (const IndexRange run : evenRuns(weights, leafTaskCount(bytes, count))) {
      const KeyRange keys{starts[run.begin], run.end == starts.size() ? INT64_MAX : starts[run.end] - 1};
      TaskDraft& task = tasks.emplace_back();
      for (const Branch::Driver& driver : branch.drivers) task.scan(*driver.input, sliceOf(driver, keys));
    }
    return tasks;
  }

  static InputSlice sliceOf(const Branch::Driver& driver, KeyRange keys) {
    FileSet& files = *driver.input->files;
    const std::vector<KeyRange>& ranges = *files.clustering(driver.which);
    // A bound that no row group crosses needs no filter.
    InputSlice slice{.keyColumn = driver.which, .first = INT64_MIN, .last = INT64_MAX};
    for (size_t piece = 0; piece < ranges.size(); ++piece) {
      if (ranges[piece].last < keys.first || ranges[piece].first > keys.last) continue;
      addFragment(slice.fragments, files.pieces()[piece].fragment);
      if (ranges[piece].first < keys.first) slice.first = keys.first;
      if (ranges[piece].last > keys.last) slice.last = keys.last;
    }
    return slice;
  }

  std::vector<TaskDraft> dealPartitions(const Branch& branch, uint64_t count) {
    Weights weights(branch.drivers[0].input->blocks[0]->partitions());
    for (const Branch::Driver& driver : branch.drivers) {
      const Weights& bytes = driver.input->blocks[0]->output.value().partitionBytes;
      invariant(bytes.size() == weights.size(), "exchanges that are read together have as many partitions");
      std::ranges::transform(weights, bytes, weights.begin(), std::plus());
    }
    // A task may have to hold its partitions in memory.
    const uint64_t slots = context_.statement.slots;
    const uint64_t fitting = divideRoundingUp(sum(weights), context_.statement.containerMemory / 8);
    if (fitting > count) count = divideRoundingUp(fitting, slots) * slots;
    // Partitions come in powers of two for each slot, and other counts would give some tasks twice the others' share.
    if (count > slots) count = slots * std::bit_ceil(divideRoundingUp(count, slots));
    const uint64_t target = sum(weights) / count + 1;
    const std::vector<uint32_t> overflowing =
        branch.splitsBuildSkew ? overflowingPartitions(context_, *branch.drivers[1].input) : std::vector<uint32_t>();

    std::vector<TaskDraft> tasks;
    for (const IndexRange run :
         evenRuns(weights, context_.settings.partitions || branch.keepsPartitionsApart ? weights.size() : count)) {
      uint64_t buildShares = branch.splitsBuildSkew ? sharesOf(branch.drivers[1], run, target) : 1;
      if (std::ranges::any_of(overflowing, [&](uint32_t partition) { return run.contains(partition); })) {
        // Any of the producers may hold the hot key, so all that a share's producers wrote has to fit.
        const uint64_t tableBytes = hashTableBytes(*branch.drivers[1].input);
        buildShares = std::max(buildShares, divideRoundingUp(tableBytes, hashTableBudget(context_)));
      }
      // The two multiply, and a few waves of tasks are enough to even them out.
      const uint64_t mostProbeShares = divideRoundingUp(4 * count, buildShares);
      const uint64_t probeShares =
          branch.splitsSkew ? std::min(sharesOf(branch.drivers[0], run, target), mostProbeShares) : 1;
      std::vector<TaskDraft> grid = dealGrid(branch, run, {probeShares, buildShares});
      if (grid.size() > 1) {
        decisions_.push_back(
            fmt::format("skewed partitions {} to {} split over {} tasks", run.begin, run.end - 1, grid.size()));
      }
      std::ranges::move(grid, std::back_inserter(tasks));
    }
    if (tasks.size() < weights.size()) {
      decisions_.push_back(fmt::format("{} partitions of {} in all read by {} task(s)", weights.size(),
                                       formatBytes(sum(weights)), tasks.size()));
    }
    return tasks;
  }

  /// How many tasks of `target` bytes the driver's partitions would make.
  static uint64_t sharesOf(const Branch::Driver& driver, IndexRange partitions, uint64_t target) {
    const auto bytes = driver.input->blocks[0]->output.value().partitionBytes.begin();
    return std::max<uint64_t>(1, (std::reduce(bytes + partitions.begin, bytes + partitions.end) + target / 2) / target);
  }

  /// Divides the partitions of the first drivers by their producers, and makes a task of each combination of shares.
  static std::vector<TaskDraft> dealGrid(const Branch& branch, IndexRange partitions, std::vector<uint64_t> shares) {
    shares.resize(branch.drivers.size(), 1);
    std::vector<TaskDraft> tasks(1);
    for (size_t index = 0; index < shares.size(); ++index) {
      const Input& input = *branch.drivers[index].input;
      const StoredBlock& block = *input.blocks[0];
      const std::vector<IndexRange> runs = evenRuns(block.output.value().taskBytes, shares[index]);
      for (const TaskDraft& partial : std::exchange(tasks, {})) {
        for (const IndexRange producers : runs)
          tasks.emplace_back(partial).reads.push_back({input.spec.id, block.id, partitions, producers});
      }
    }
    return tasks;
  }

  static std::vector<TaskDraft> dealProducers(const Branch::Driver& driver, uint64_t count) {
    const StoredBlock& block = *driver.input->blocks[driver.which];
    std::vector<TaskDraft> tasks;
    if (block.tasks() == 1) {
      // One task's rows may have filled several partitions, one after another.
      Weights filled = block.output.value().partitionBytes;
      while (filled.size() > 1 && filled.back() == 0) filled.pop_back();
      for (const IndexRange run : evenRuns(filled, count))
        tasks.emplace_back().reads.push_back({driver.input->spec.id, block.id, run, {0, 1}});
      // A rerun may fill more of them.
      tasks.back().reads[0].partitions.end = block.partitions();
      return tasks;
    }
    for (const IndexRange run : evenRuns(block.output.value().taskBytes, count)) {
      tasks.emplace_back().reads.push_back({driver.input->spec.id, block.id, {0, block.partitions()}, run});
    }
    return tasks;
  }

  std::vector<TaskDraft> dealSeries(const Input& input, uint64_t count) const {
    const uint64_t each = divideRoundingUp(input.count, leafTaskCount(input.weight(), count));
    std::vector<TaskDraft> tasks;
    for (uint64_t left = input.count; left > 0; left -= std::min(each, left)) {
      const auto first = static_cast<int64_t>(input.first + (input.count - left) * input.spec.step);
      tasks.emplace_back().slices.push_back({.input = input.spec.id, .first = first, .count = std::min(each, left)});
    }
    return tasks;
  }

  const CutContext& context_;
  std::vector<string>& decisions_;
  uint64_t totalWeight_ = 1;
  uint64_t totalTasks_ = 1;
};

}  // namespace

std::vector<TaskSpec> layOutTasks(const CutContext& context, const Flow& flow, std::vector<string>& decisions) {
  if (!flow.tasks.empty()) return flow.tasks;
  Layout layout(context, flow, decisions);
  std::vector<TaskSpec> tasks;
  for (const Branch& branch : flow.branches) {
    std::vector<TaskDraft> drafts = layout.deal(branch);
    if (drafts.empty()) drafts.emplace_back();
    for (TaskDraft& draft : drafts) {
      for (const Input* input : branch.shared) draft.readWhole(*input);
      tasks.push_back({draft.slices.empty() ? "" : pack(draft.slices), draft.reads, draft.label()});
    }
  }
  return tasks;
}

uint32_t partitionCountFor(const CutContext& context, uint64_t weight) {
  constexpr uint64_t kFewestPerSlot = 4;
  constexpr uint64_t kMostPartitions = 2048;
  if (context.settings.partitions) return *context.settings.partitions;
  const uint64_t slots = context.statement.slots;
  const uint64_t each = std::min(context.largestTask(), context.statement.containerMemory / 8);
  const uint64_t perSlot = std::max(kFewestPerSlot, std::bit_ceil(divideRoundingUp(weight, each * slots)));
  return static_cast<uint32_t>(std::min(perSlot * slots, std::max(kMostPartitions, slots)));
}

}  // namespace bobbin
