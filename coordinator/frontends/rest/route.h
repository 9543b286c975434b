#pragma once

#include <condition_variable>

#include "common/http/server.h"
#include "common/json.h"
#include "coordinator/links/agent_links.h"
#include "coordinator/store/job_files.h"
#include "coordinator/store/sqlite_journal.h"

namespace bobbin {

/// Wakes the requests that wait for a job to end. Thread-safe.
class JobEndSignal {
 public:
  uint64_t count() const { return count_; }

  void raise() {
    const std::lock_guard lock(mutex_);
    ++count_;
    changed_.notify_all();
  }

  void waitForChange(uint64_t seen, TimePoint deadline) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [&] { return count_ != seen; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<uint64_t> count_ = 0;
};

/// What routes work on. They run on connections' threads, and reach all but `files` and `jobEnded` through `onLoop`.
struct ApiContext {
  LinkContext& links;
  AgentLinks& agents;
  SqliteJournal& journal;
  JobFiles& files;
  JobEndSignal& jobEnded;

  template <typename Work>
  auto onLoop(Work work) const {
    return links.loop.call([&] { return work(*links.core); });
  }
};

/// Thrown by a route to refuse its request.
class Refusal : public std::runtime_error {
 public:
  Refusal(unsigned status, std::string_view code, const std::string& message)
      : std::runtime_error(message), response(http::Response::error(status, code, message)) {}

  static Refusal notFound(std::string_view noun, std::string_view id) {
    return {404, "NOT_FOUND", "there is no " + std::string(noun) + " '" + std::string(id) + "'"};
  }

  http::Response response;
};

struct Call {
  const ApiContext& api;
  const http::Request& request;
  http::Responder& responder;
  /// What stood for `{id}` in the path.
  std::string id;

  void reply(const Json& body, unsigned status = 200) const {
    responder.send(http::Response::json(dumpJson(body), status));
  }
  uint32_t limit() const { return parseCount(request.parameter("limit").value_or("1000000"), 0, 1'000'000); }
};

struct Route {
  std::string_view method;
  std::string_view path;
  void (*handle)(const Call&);
};

std::vector<Route> jobRoutes();
std::vector<Route> clusterRoutes();
void serveMetrics(const Call& call);

}  // namespace bobbin
