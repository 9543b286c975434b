#include "tests/simulator/sim_journal.h"

namespace bobbin::sim {

void SimJournal::open(std::function<void(const Event&)> deliver) {
  deliver_ = std::move(deliver);
  last_ = 0;
  wanted_ = 0;
}

void SimJournal::crash() {
  syncing_.reset();
  makeDurable(time_.chance(0.5) ? last_ : last_ - time_.between(0, std::min<uint64_t>(last_, 2 * unsynced_.size())));
  unsynced_.clear();
}

void SimJournal::failFor(Duration duration) { failsUntil_ = std::max(failsUntil_, time_.now() + duration); }

void SimJournal::accept(const AcceptedJob& job) {
  flush();
  unfinished.push_back({job});
}

void SimJournal::append(const JobId& job, const JournalRecord& record) { unsynced_.push_back({++last_, job, record}); }

void SimJournal::finish(JobStatus status) {
  const JobId job = status.id;
  unsynced_.push_back({++last_, job, std::move(status)});
}

JournalPosition SimJournal::sync() {
  wanted_ = ++last_;
  if (!syncing_) beginSync();
  return wanted_;
}

void SimJournal::beginSync() {
  syncing_ = std::make_shared<JournalPosition>(last_);
  time_.after(time_.upTo(longestSync), [this, weak = std::weak_ptr(syncing_)] {
    if (const auto upTo = weak.lock()) endSync(*upTo);
  });
}

void SimJournal::endSync(JournalPosition upTo) {
  syncing_.reset();
  if (time_.now() < failsUntil_) {
    if (time_.chance(0.02)) makeDurable(upTo);
    deliver_(JournalFailed{upTo, {ErrorKind::Disk, "the journal is failing"}});
    return beginSync();
  }
  makeDurable(upTo);
  deliver_(JournalSynced{upTo});
  if (wanted_ > upTo) beginSync();
}

void SimJournal::makeDurable(JournalPosition upTo) {
  for (; !unsynced_.empty() && unsynced_.front().position <= upTo; unsynced_.pop_front()) {
    Write& write = unsynced_.front();
    const auto job = std::ranges::find(unfinished, write.job, [](const JournaledJob& each) { return each.job.id; });
    require(job != unfinished.end(), "a job that has ended was journaled");
    if (auto* record = std::get_if<JournalRecord>(&write.change)) {
      job->records.push_back(std::move(*record));
    } else {
      history.emplace(write.job, std::move(std::get<JobStatus>(write.change)));
      unfinished.erase(job);
    }
  }
}

}  // namespace bobbin::sim
