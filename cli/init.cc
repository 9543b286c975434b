#include "cli/init.h"

#include <fmt/format.h>

#include "cli/terminal.h"
#include "common/endpoint.h"
#include "common/error.h"
#include "common/secret.h"
#include "conf/sample_agent.h"
#include "conf/sample_coordinator.h"

namespace bobbin {
namespace {

/// The sample, with the loopback address of each of these ports replaced by `host`.
std::string moved(std::string sample, const std::string& host, std::initializer_list<uint16_t> ports) {
  for (const uint16_t port : ports) {
    const std::string old = Endpoint{"127.0.0.1", port}.toString();
    const std::string address = Endpoint{host, port}.toString();
    sample.replace(sample.find(old), old.size(), address.starts_with('[') ? '"' + address + '"' : address);
  }
  return sample;
}

}  // namespace

void initCluster(const fs::path& directory, const std::string& host) {
  const bool isIpv6 = host.find(':') != std::string::npos;
  const Endpoint http = Endpoint::parse((isIpv6 ? "[" + host + "]" : host) + ":7070");
  if (http.isWildcard()) throw UsageError("--host must be an address by which the agents can reach the coordinator");
  for (const char* name : {"coordinator.yaml", "agent.yaml"}) {
    if (fs::exists(directory / name)) throw UsageError(fmt::format("{} exists already", (directory / name).string()));
  }
  const bool isLocal = host.starts_with("127.") || host == "localhost" || host == "::1";
  Secret::loadOrCreate(directory / "secret");
  replaceFile(directory / "coordinator.yaml", moved(std::string(kSampleCoordinator), host, {7070, 7071, 7072}), 0644);
  replaceFile(directory / "agent.yaml",
              moved(moved(std::string(kSampleAgent),
                          isLocal  ? host
                          : isIpv6 ? "::"
                                   : "0.0.0.0",
                          {7080, 7081}),
                    host, {7071}),
              0644);
  print(fmt::format(R"(Wrote coordinator.yaml, agent.yaml and secret in {0}. Next:
  bobbin coordinator --config {0}/coordinator.yaml
  bobbin agent --config {0}/agent.yaml    # on every node, with a copy of agent.yaml and secret
  export BOBBIN_COORDINATOR=http://{1} BOBBIN_SECRET_FILE={0}/secret
  bobbin cluster check
)",
                    fs::canonical(directory).string(), http.toString()));
}

}  // namespace bobbin
