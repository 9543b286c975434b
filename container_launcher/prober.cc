#include "container_launcher/prober.h"

#include <glob.h>
#include <unistd.h>

#include <future>

#include "common/http/client.h"
#include "storage/storages.h"

namespace bobbin {
namespace {

std::string problemReaching(const std::string& address, const std::shared_ptr<http::TlsContext>& tls) {
  try {
    http::Client client(Endpoint::parse(address), tls, {std::chrono::seconds(3)});
    client.send({.target = "/healthz"});
    return client.receiveHead().status == 200 ? "" : address + " is not an agent's fetch port";
  } catch (const std::exception& error) {
    return address + ": " + error.what();
  }
}

std::string problemSeeingLocal(const std::string& pattern) {
  glob_t found{};
  std::string problem = glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) == 0 ? "" : "no such file or directory";
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) {
    if (access(path, R_OK) != 0) problem = std::string(path) + ": " + std::generic_category().message(errno);
  }
  globfree(&found);
  return problem;
}

std::string problemSeeing(const std::string& path, const S3Settings& s3) {
  if (!isS3Path(path)) return path.empty() ? "" : problemSeeingLocal(path);
  try {
    std::string fixed = path.substr(0, path.find_first_of("*?["));
    if (std::ranges::count(fixed, '/') < 3) fixed += '/';
    const size_t slash = fixed.rfind('/');
    return Storages(s3).of(path).list(fixed.substr(0, slash), fixed.substr(slash + 1)).empty() ? "no such object" : "";
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace

kj::Promise<Prober::Findings> Prober::probe(std::vector<std::string> addresses, std::string path) {
  auto [promise, fulfiller] = kj::newPromiseAndCrossThreadFulfiller<Findings>();
  auto answer = std::make_shared<decltype(fulfiller)>(kj::mv(fulfiller));
  inBackground(pool_, [tls = tls_, s3 = s3_, answer, addresses = std::move(addresses), path = std::move(path)] {
    std::vector<std::future<std::string>> tries;
    tries.reserve(addresses.size());
    for (const std::string& address : addresses)
      tries.push_back(std::async(std::launch::async, problemReaching, address, tls));
    Findings findings{.pathProblem = problemSeeing(path, s3)};
    for (std::future<std::string>& each : tries) findings.addressProblems.push_back(each.get());
    (*answer)->fulfill(std::move(findings));
  });
  return kj::mv(promise);
}

}  // namespace bobbin
