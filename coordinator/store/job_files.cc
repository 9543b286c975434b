#include "coordinator/store/job_files.h"

#include <fmt/format.h>

#include "common/log.h"
#include "tables/directory/publish.h"

namespace bobbin {

JobFiles::JobFiles(const CoordinatorConfig& config, Storages& storages, ExchangeManager& local,
                   SpoolExchangeManager* spool, Hooks hooks)
    : root_(config.stateDir / "jobs"),
      sync_(config.sync),
      storages_(storages),
      local_(local),
      spool_(spool),
      hooks_(std::move(hooks)) {
  fs::create_directories(root_);
}

JobFiles::~JobFiles() {
  const std::lock_guard lock(mutex_);
  for (const auto& copy : copies_) copy->source->close();
}

void JobFiles::collect(Collection collection) {
  ExchangeManager& exchanges = collection.exchange == ExchangeKind::Spool && spool_ ? *spool_ : local_;
  const auto underWay = std::make_shared<Copy>(collection.block.job, exchanges.createSource());
  {
    const std::lock_guard lock(mutex_);
    copies_.insert(underWay);
  }
  collectors_.post([this, underWay, collection = std::move(collection)] {
    const fs::path path =
        directoryOf(underWay->job) / fmt::format("block-{}-{}", collection.block.block, collection.ticket);
    CollectionFinished finished{collection.block, collection.ticket, path};
    try {
      copy(collection, *underWay->source, path);
    } catch (const std::system_error& error) {
      finished.failure = {ErrorKind::Disk,
                          fmt::format("cannot store the result in the coordinator's state_dir: {}", error.what())};
    } catch (const std::exception& error) {
      finished.failure = toFailure(error);
    }
    if (finished.failure) removeTree(path);
    hooks_.deliver(std::move(finished));
    const std::lock_guard lock(mutex_);
    copies_.erase(underWay);
    copyEnded_.notify_all();
  });
}

void JobFiles::copy(const Collection& collection, ExchangeSource& source, const fs::path& path) const {
  fs::create_directories(path.parent_path());
  PageFileWriter file(path);
  if (!collection.header.empty()) file.add(collection.header);
  source.addSourceHandles(collection.handles);
  source.noMoreSourceHandles();
  while (const std::optional<Page> page = source.read()) file.add(page->view());
  file.finish();
  // Only results have a header, and only they must outlast a power cut.
  if (sync_ && !collection.header.empty()) syncPath(path);
}

void JobFiles::publish(const JobId& job, CommitSpec commit) {
  publisher_.post([this, job, commit = std::move(commit)] {
    CommitFinished finished{job};
    const Publication publication = bobbin::publish(storages_, commit);
    if (publication.outcome != Publication::Outcome::Published) finished.failure = publication.failure;
    hooks_.deliver(std::move(finished));
  });
}

void JobFiles::cleanUp(Cleanup cleanup) {
  const auto begin = [this, cleanup] {
    cleaners_.post([this, cleanup] {
      try {
        removeAllButResult(cleanup);
      } catch (const std::exception& error) {
        log::warn("cannot remove all of a job's files", {{"job", cleanup.job}, {"error", error.what()}});
      }
      hooks_.deliver(CleanupFinished{cleanup.job});
    });
  };
  cleanup.staging.empty() ? begin() : hooks_.afterPlanner(cleanup.job, begin);
}

void JobFiles::removeAllButResult(const Cleanup& cleanup) {
  {
    const auto isOfJob = [&](const auto& copy) { return copy->job == cleanup.job; };
    std::unique_lock lock(mutex_);
    for (const auto& copy : copies_) {
      if (isOfJob(copy)) copy->source->close();
    }
    copyEnded_.wait(lock, [&] { return std::ranges::none_of(copies_, isOfJob); });
  }
  for (const std::string& staging : cleanup.staging) discardStaging(storages_, staging);
  if (cleanup.exchange == ExchangeKind::Spool && spool_) spool_->removeJob(cleanup.job);
  if (cleanup.resultPath.empty()) {
    removeTree(directoryOf(cleanup.job));
    return;
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(directoryOf(cleanup.job))) {
    if (entry.path().filename() != fs::path(cleanup.resultPath).filename()) removeTree(entry.path());
  }
}

std::vector<JobId> JobFiles::jobsWithFiles() const {
  std::vector<JobId> jobs;
  for (const fs::directory_entry& entry : fs::directory_iterator(root_)) jobs.push_back(entry.path().filename());
  return jobs;
}

void JobFiles::remove(const JobId& job) {
  cleaners_.post([this, job] { removeTree(directoryOf(job)); });
}

}  // namespace bobbin
