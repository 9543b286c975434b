#include "coordinator/store/job_files.h"

#include <fmt/format.h>

#include "common/log.h"
#include "tables/iceberg/commit.h"

namespace bobbin {
namespace {

CommitFinished::Outcome outcomeOf(const Publication& publication) {
  switch (publication.outcome) {
    case Publication::Outcome::Published:
      return CommitFinished::Outcome::Published;
    case Publication::Outcome::Abandoned:
      return CommitFinished::Outcome::Abandoned;
    case Publication::Outcome::Interrupted:
      break;
  }
  return CommitFinished::Outcome::Interrupted;
}

}  // namespace

JobFiles::JobFiles(const CoordinatorConfig& config, ResultSpace& space, Storages& storages, ExchangeManager& local,
                   SpoolExchangeManager* spool, Hooks hooks)
    : root_(config.stateDir / "jobs"),
      sync_(config.sync),
      space_(space),
      storages_(storages),
      local_(local),
      spool_(spool),
      s3_(config.s3),
      lake_(config.lake),
      hooks_(std::move(hooks)) {
  fs::create_directories(root_);
}

JobFiles::~JobFiles() {
  for (const auto& [job, work] : underWay_) {
    if (work.source) work.source->close();
  }
  for (const auto& [job, work] : underWay_) work.done.wait();
}

void JobFiles::begin(const JobId& job, std::function<Event()> work, std::shared_ptr<ExchangeSource> source) {
  std::erase_if(underWay_, [](const auto& entry) {
    return entry.second.done.wait_for(Duration::zero()) == std::future_status::ready;
  });
  auto done = std::async(std::launch::async, [this, work = std::move(work)] { hooks_.deliver(work()); });
  underWay_.emplace(job, Work{std::move(source), done.share()});
}

void JobFiles::openSpool(const JobId& job, const SessionId& session) {
  begin(job, [this, job, session] {
    spool_->prepareJob(session);
    return SpoolOpened{job};
  });
}

void JobFiles::collect(Collection collection) {
  ExchangeManager& exchanges = collection.exchange == ExchangeKind::Spool && spool_ ? *spool_ : local_;
  const std::shared_ptr<ExchangeSource> source = exchanges.createSource();
  const JobId job = collection.job;
  begin(job, [this, source, collection = std::move(collection)] { return copy(collection, *source); }, source);
}

CollectionFinished JobFiles::copy(const Collection& collection, ExchangeSource& source) const {
  const fs::path path = directoryOf(collection.job) / fmt::format("block-{}-{}", collection.block, collection.ticket);
  CollectionFinished finished{collection.job, collection.block, collection.ticket, path};
  // Only results have a header, and only they must outlast a power cut.
  const bool isResult = !collection.header.empty();
  try {
    writePages(collection, source, path);
    if (sync_ && isResult && collection.outlastsRestart) syncPath(path);
    return finished;
  } catch (const std::system_error& error) {
    finished.failure = {ErrorKind::Disk,
                        fmt::format("cannot store the result in the coordinator's state_dir: {}", error.what())};
  } catch (const std::exception& error) {
    finished.failure = toFailure(error);
  }
  if (isResult && finished.failure->kind == ErrorKind::Disk) {
    finished.failure->message += ". Write a large result to files with COPY (...) TO.";
  }
  removeTree(path);
  return finished;
}

void JobFiles::writePages(const Collection& collection, ExchangeSource& source, const fs::path& path) const {
  uint64_t expectedBytes = collection.header.size() + collection.expectedBytes;
  for (const std::string& page : collection.plannerPages) expectedBytes += page.size();
  ResultSpace::Claim claim(space_);
  claim.cover(expectedBytes);

  fs::create_directories(path.parent_path());
  PageFileWriter file(path);
  const auto add = [&](std::string_view page) {
    const uint64_t bytes = sizeof(FrameHeader) + page.size();
    claim.cover(bytes);
    file.add(page);
    claim.wrote(bytes);
  };
  if (!collection.header.empty()) add(collection.header);
  for (const std::string& page : collection.plannerPages) add(page);
  source.addSourceHandles(collection.handles);
  source.noMoreSourceHandles();
  while (const std::optional<Page> page = source.read()) add(page->view());
  file.finish();
}

std::unique_ptr<Storages> JobFiles::storagesWith(S3Secret secret) const {
  auto storages = std::make_unique<Storages>(s3_);
  secret.scopes = {"s3://"};
  storages->useSecrets({std::move(secret)}, {0});
  return storages;
}

void JobFiles::publish(const JobId& job, CommitSpec commit) {
  std::vector<S3Secret> secrets = commit.secret ? hooks_.secretsOf(job) : std::vector<S3Secret>();
  begin(job, [this, job, commit = std::move(commit), secrets = std::move(secrets)] {
    if (commit.secret && *commit.secret >= secrets.size()) {
      const std::string message = fmt::format("{}: \"{}\" may be partly published", kSecretsLost, commit.target);
      return CommitFinished{job, CommitFinished::Outcome::Abandoned, {ErrorKind::User, message}};
    }
    const std::unique_ptr<Storages> own = commit.secret ? storagesWith(secrets[*commit.secret]) : nullptr;
    Publication publication{Publication::Outcome::Published};
    if (!commit.lake || !commit.files.empty()) publication = bobbin::publish(own ? *own : storages_, commit);
    if (commit.lake && commit.showsToOthers())
      publication = iceberg::commit(lake_, storages_, commit.lake->changes, publication);
    return CommitFinished{job, outcomeOf(publication), publication.failure};
  });
}

void JobFiles::cleanUp(Cleanup cleanup) {
  if (cleanup.staging.empty() || !cleanup.planner) return beginCleanUp(cleanup);
  hooks_.afterPlanner(*cleanup.planner, [this, cleanup] { beginCleanUp(cleanup); });
}

void JobFiles::beginCleanUp(const Cleanup& cleanup) {
  std::vector<std::shared_future<void>> earlier;
  const auto [first, last] = underWay_.equal_range(cleanup.job);
  for (const auto& [job, work] : std::ranges::subrange(first, last)) {
    if (work.source) work.source->close();
    earlier.push_back(work.done);
  }
  const std::vector<S3Secret> secrets =
      cleanup.staging.empty() ? std::vector<S3Secret>() : hooks_.secretsOf(cleanup.job);
  begin(cleanup.job, [this, cleanup, earlier, secrets] {
    for (const std::shared_future<void>& done : earlier) done.wait();
    try {
      removeAllButResults(cleanup, secrets);
    } catch (const std::exception& error) {
      log::warn("cannot remove all of a job's files", {{"job", cleanup.job}, {"error", error.what()}});
    }
    return CleanupFinished{cleanup.job};
  });
}

void JobFiles::removeAllButResults(const Cleanup& cleanup, const std::vector<S3Secret>& secrets) const {
  for (const StagingDirectory& staging : cleanup.staging) {
    const bool hasSecret = staging.secret && *staging.secret < secrets.size();
    discardStaging(hasSecret ? *storagesWith(secrets[*staging.secret]) : storages_, staging.path);
  }
  for (const std::string& directory : cleanup.directories) storages_.of(directory).removeDirectory(directory);
  if (!cleanup.spooledSession.empty()) spool_->removeJob(cleanup.spooledSession);
  if (cleanup.job.empty()) return;
  if (cleanup.results.empty()) return remove(cleanup.job);
  for (const fs::directory_entry& entry : fs::directory_iterator(directoryOf(cleanup.job))) {
    const auto isIt = [&](const fs::path& result) { return result.filename() == entry.path().filename(); };
    if (std::ranges::none_of(cleanup.results, isIt)) removeTree(entry.path());
  }
}

std::vector<JobId> JobFiles::jobsWithFiles() const {
  std::vector<JobId> jobs;
  for (const fs::directory_entry& entry : fs::directory_iterator(root_)) jobs.push_back(entry.path().filename());
  return jobs;
}

}  // namespace bobbin
