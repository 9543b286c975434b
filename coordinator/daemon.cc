#include "coordinator/daemon.h"

#include <csignal>

#include "common/background.h"
#include "common/log.h"
#include "common/process/process.h"
#include "common/version.h"
#include "coordinator/frontends/postgres/server.h"
#include "coordinator/frontends/rest/rest_api.h"
#include "coordinator/links/gate.h"
#include "coordinator/links/planner_pool.h"
#include "coordinator/store/job_files.h"
#include "coordinator/store/sqlite_store.h"
#include "exchange/local/local_exchange_manager.h"

namespace bobbin {
namespace {

constexpr Duration kExpiryPeriod = std::chrono::seconds(2);

ClusterSettings clusterSettingsOf(const CoordinatorConfig& config, const Secret& secret) {
  PathPolicy paths{{config.stateDir, config.secretFile}, config.allowedPaths, secret.digest()};
  if (!config.spool.empty()) paths.denied.push_back(config.spool);
  if (config.tls.serves()) paths.denied.push_back(config.tls.key);
  paths.warehouse = config.lake.warehouse;
  if (config.lake.isSqlite()) {
    for (const char* suffix : {"", "-journal", "-wal"}) paths.denied.push_back(config.lake.sqlitePath() + suffix);
  } else if (!config.lake.catalog.empty()) {
    // The catalog's address may hold a password.
    paths.denied.push_back(config.file);
  }
  if (!config.lake.credentialFile.empty()) paths.denied.push_back(config.lake.credentialFile);
  return {config.nodeTimeout, config.spool, paths, config.s3};
}

/// Wires the core to its adapters.
class Daemon {
 public:
  Daemon(const CoordinatorConfig& config, const Secret& secret)
      : config_(config),
        transport_(loop_, config.tls),
        links_{config, secret, clusterSettingsOf(config, secret), loop_, transport_},
        agents_(links_),
        runners_(links_),
        planners_(links_),
        storages_(config.s3),
        localExchange_({.release = [this](const ExchangeContext& exchange) { agents_.releaseExchange(exchange); },
                        .fetch = {[&secret](const JobId& job) { return secret.jobToken(job); },
                                  config.tls.serves() ? http::TlsContext::forClient(config.tls.ca) : nullptr,
                                  config.nodeTimeout}}),
        spoolExchange_(config.spool.empty() ? nullptr
                                            : std::make_unique<SpoolExchangeManager>(storages_, config.spool)),
        store_(config),
        journal_(store_, [this](Event event) { links_.deliverLater(std::move(event)); }),
        space_(config, store_,
               {[&config] { return freeBytes(config.stateDir); }, [this](const JobId& job) { files_.remove(job); }}),
        files_(config, space_, storages_, localExchange_, spoolExchange_.get(),
               {[this](Event event) { links_.deliverLater(std::move(event)); },
                [this](PlannerId id, std::function<void()> next) { planners_.afterExit(id, std::move(next)); },
                [this](const JobId& job) { return core_.findJob(job)->spec().secrets; }}),
        service_({config, secret, store_, journal_, space_, agents_,
                  [this](const std::function<void(Coordinator&)>& work) { loop_.call([&] { links_.withCore(work); }); },
                  [this](const JobId& job) { return files_.directoryOf(job); }}),
        core_(config,
              {clock_, agents_, runners_, planners_, files_, journal_, localExchange_, spoolExchange_.get(),
               [this](const JobId&) { service_.wakeWaiters(); },
               [this](const SessionId& session, Reply reply) { service_.deliver(session, std::move(reply)); }},
              store_.epoch(), planStampOf(kDuckDbVersion, kPlanFormat), store_.unfinishedJobs()) {
    links_.core = &core_;
  }

  void serve(Listener httpListener, Listener rpcListener, std::optional<Listener> postgresListener, const Fd& signals) {
    const std::string httpAddress = httpListener.endpoint.toString();
    const std::string rpcAddress = rpcListener.endpoint.toString();
    removeOrphanedFiles();
    serveGate(std::move(rpcListener), links_, agents_, runners_);
    loop_.every(kTickPeriod, [this] { tick(); });
    loop_.every(kExpiryPeriod, [this] { inBackground(housekeeper_, [this] { expire(); }); });
    loop_.detach(loop_.watch(signals.get(), [&] {
      if (nextSignal(signals)) loop_.stop();
    }));
    replaceFile(config_.stateDir / kAddressFile, httpAddress + "\n" + rpcAddress + "\n");
    const http::Server server(std::move(httpListener), restApi(service_, config_.tls));
    std::optional<postgres::Server> postgresServer;
    const std::string postgresAddress = postgresListener ? postgresListener->endpoint.toString() : "off";
    if (postgresListener) postgresServer.emplace(std::move(*postgresListener), service_, config_);
    log::info("coordinator started", {{"version", kVersion},
                                      {"http", httpAddress},
                                      {"rpc", rpcAddress},
                                      {"postgres", postgresAddress},
                                      {"tls", config_.tls.serves()},
                                      {"epoch", store_.epoch()},
                                      {"resumed_jobs", core_.jobs().size()}});
    loop_.run();
    service_.wakeWaiters();
    removeTree(config_.stateDir / kAddressFile);
    log::info("coordinator stopped");
  }

 private:
  void tick() {
    links_.deliver(Tick{});
    runners_.dismissEnded();
    planners_.enforceMemory();
  }

  void expire() {
    for (const JobId& job : store_.expire()) files_.remove(job);
  }

  /// A crash can come between a result's expiry and its removal.
  void removeOrphanedFiles() {
    for (const JobId& job : files_.jobsWithFiles()) {
      if (core_.findJob(job)) continue;
      const bool hasResult = !store_.findFinished(job).value_or(FinishedJob{}).resultFile.empty();
      if (!hasResult) inBackground(housekeeper_, [this, job] { files_.remove(job); });
    }
  }

  const CoordinatorConfig& config_;
  const Clock clock_{};
  rpc::EventLoop loop_;
  rpc::Transport transport_;
  LinkContext links_;
  AgentLinks agents_;
  TaskListener runners_;
  PlannerPool planners_;
  Storages storages_;
  LocalExchangeManager localExchange_;
  std::unique_ptr<SpoolExchangeManager> spoolExchange_;
  SqliteStore store_;
  GroupedJournal journal_;
  ResultSpace space_;
  JobFiles files_;
  Service service_;
  Coordinator core_;
  ThreadPool housekeeper_{1};
};

}  // namespace

void runCoordinator(const CoordinatorConfig& config) {
  const Fd signals = catchSignals({SIGTERM, SIGINT});
  SqliteStore::requireKnownFormat(config.stateDir);
  const Fd lock = lockDirectory(config.stateDir, "state_dir");
  Listener httpListener = Listener::open(config.http);
  Listener rpcListener = Listener::open(config.rpc);
  std::optional<Listener> postgresListener;
  if (config.postgres) {
    postgresListener = Listener::open(*config.postgres);
    warnIfExposed(*config.postgres, config.tls);
  }
  warnIfExposed(config.http, config.tls);
  warnIfExposed(config.rpc, config.tls);
  const Secret secret = Secret::loadOrCreate(config.secretFile);
  Daemon(config, secret).serve(std::move(httpListener), std::move(rpcListener), std::move(postgresListener), signals);
}

}  // namespace bobbin
