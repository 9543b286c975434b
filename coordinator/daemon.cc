#include "coordinator/daemon.h"

#include <csignal>

#include "common/log.h"
#include "common/process/process.h"
#include "common/version.h"
#include "coordinator/frontends/rest/rest_api.h"
#include "coordinator/links/gate.h"
#include "coordinator/links/planner_pool.h"
#include "exchange/local/local_exchange_manager.h"

namespace bobbin {
namespace {

constexpr Duration kExpiryPeriod = std::chrono::seconds(2);

ClusterSettings clusterSettingsOf(const CoordinatorConfig& config, const Secret& secret) {
  PathPolicy paths{{config.stateDir, config.secretFile}, config.allowedPaths, secret.digest()};
  if (!config.spool.empty()) paths.denied.push_back(config.spool);
  if (config.tls.serves()) paths.denied.push_back(config.tls.key);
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
        journal_(config, [this] { jobEnded_.raise(); }),
        files_(config, storages_, localExchange_, spoolExchange_.get(),
               {[this](Event event) { links_.deliverLater(std::move(event)); },
                [this](const JobId& job, std::function<void()> next) { planners_.afterExit(job, std::move(next)); }}),
        core_(config, {clock_, agents_, runners_, planners_, files_, journal_, localExchange_, spoolExchange_.get()},
              journal_.epoch(), journal_.unfinishedJobs()) {
    links_.core = &core_;
  }

  void serve(Listener httpListener, Listener rpcListener, const Fd& signals) {
    const std::string httpAddress = httpListener.endpoint.toString();
    const std::string rpcAddress = rpcListener.endpoint.toString();
    removeOrphanedFiles();
    serveGate(std::move(rpcListener), links_, agents_, runners_);
    loop_.every(kTickPeriod, [this] { tick(); });
    loop_.every(kExpiryPeriod, [this] {
      for (const JobId& job : journal_.expire()) files_.remove(job);
    });
    loop_.detach(loop_.watch(signals.get(), [&] {
      if (nextSignal(signals)) loop_.stop();
    }));
    const ApiContext api{links_, agents_, journal_, files_, jobEnded_};
    replaceFile(config_.stateDir / kAddressFile, httpAddress + "\n" + rpcAddress + "\n");
    const http::Server server(std::move(httpListener), restApi(api));
    log::info("coordinator started", {{"version", kVersion},
                                      {"http", httpAddress},
                                      {"rpc", rpcAddress},
                                      {"tls", config_.tls.serves()},
                                      {"epoch", journal_.epoch()},
                                      {"resumed_jobs", core_.jobs().size()}});
    loop_.run();
    jobEnded_.raise();
    journal_.sync();
    removeTree(config_.stateDir / kAddressFile);
    log::info("coordinator stopped");
  }

 private:
  void tick() {
    core_.handle(Tick{});
    journal_.flush();
    runners_.dismissEnded();
    planners_.enforceMemory();
  }

  /// A crash can come between a result's expiry and its removal.
  void removeOrphanedFiles() {
    for (const JobId& job : files_.jobsWithFiles()) {
      if (!core_.findJob(job) && journal_.findFinished(job).value_or(FinishedJob{}).resultFile.empty())
        files_.remove(job);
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
  JobEndSignal jobEnded_;
  SqliteJournal journal_;
  JobFiles files_;
  Coordinator core_;
};

}  // namespace

void runCoordinator(const CoordinatorConfig& config) {
  const Fd signals = catchSignals({SIGTERM, SIGINT});
  SqliteJournal::requireKnownFormat(config.stateDir);
  const Fd lock = lockDirectory(config.stateDir, "state_dir");
  Listener httpListener = Listener::open(config.http);
  Listener rpcListener = Listener::open(config.rpc);
  warnIfExposed(config.http, config.tls);
  warnIfExposed(config.rpc, config.tls);
  const Secret secret = Secret::loadOrCreate(config.secretFile);
  Daemon(config, secret).serve(std::move(httpListener), std::move(rpcListener), signals);
}

}  // namespace bobbin
