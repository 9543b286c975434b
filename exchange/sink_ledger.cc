#include "exchange/sink_ledger.h"

#include "common/invariant.h"

namespace bobbin {

SinkLedger::SinkLedger(ExchangeContext context, uint32_t partitionCount, bool preserveOrder,
                       std::function<void()> release)
    : context_(std::move(context)),
      partitionCount_(partitionCount),
      preserveOrder_(preserveOrder),
      release_(std::move(release)) {}

SinkHandle SinkLedger::addSink(TaskIndex task) {
  if (complete_ || task != sinks_.size()) throw std::logic_error("a sink was added late or out of order");
  sinks_.emplace_back();
  return {task};
}

SinkInstanceHandle SinkLedger::instantiateSink(SinkHandle sink, AttemptNumber attempt) {
  return {{context_.job, context_.block, sink.task, attempt}, partitionCount_, preserveOrder_};
}

SinkVerdict SinkLedger::sinkFinished(const SinkLocation& location, const SinkOutput& output) {
  Sink& sink = sinks_.at(location.task);
  if (closed_) return SinkVerdict::Discarded;
  if (sink.chosen) return sink.chosen->attempt == location.attempt ? SinkVerdict::Chosen : SinkVerdict::Discarded;
  const bool differs = sink.fingerprint && sink.fingerprint != output.fingerprint;
  sink = {location, output.fingerprint};
  ++chosenCount_;
  return differs ? SinkVerdict::ChosenWithDifferentData : SinkVerdict::Chosen;
}

void SinkLedger::sinkLost(SinkHandle sink) {
  std::optional<SinkLocation>& chosen = sinks_.at(sink.task).chosen;
  if (!chosen) return;
  invariant(chosenCount_ > 0, "every chosen instance is counted");
  chosen.reset();
  --chosenCount_;
  allLocations_.reset();
}

std::vector<SourceHandle> SinkLedger::getSourceHandles(IndexRange partitions, IndexRange sinks) {
  if (closed_ || partitions.end > partitionCount_) throw std::logic_error("no such partition is open");
  const bool all = complete_ && sinks.size() == sinks_.size();
  if (all && allLocations_) return {{context_, partitions, allLocations_}};

  auto locations = std::make_shared<std::vector<SinkLocation>>();
  for (TaskIndex task = sinks.begin; task < sinks.end; ++task) {
    const std::optional<SinkLocation>& chosen = sinks_.at(task).chosen;
    if (!chosen) throw std::logic_error("a sink has no finished instance");
    if (sinks_[task].fingerprint != SinkOutput::kEmpty) locations->push_back(*chosen);
  }
  if (all) allLocations_ = locations;
  return {{context_, partitions, locations}};
}

void SinkLedger::close() {
  if (!std::exchange(closed_, true)) release_();
}

}  // namespace bobbin
