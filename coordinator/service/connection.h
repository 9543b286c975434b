#pragma once

#include <atomic>
#include <condition_variable>

#include "common/frame.h"
#include "coordinator/core/ports.h"
#include "coordinator/store/user.h"

namespace bobbin {

class Service;

/// What `session list` shows of a connection.
struct ConnectionView {
  SessionId id;
  std::string user;
  std::string client;
  std::string application;
  /// Its own word for what it is doing.
  std::string state;
  WallMicros connectedAt = 0;
  WallMicros activeAt = 0;
  JobId job;
  uint64_t diskBytes = 0;
};

/// A statement's end. Its rows are in `reply.pages` or in `file`, whose name is gone already.
struct StatementResult {
  Reply reply;
  std::optional<PageFileReader> file;
};

/// A client's session, from `Service::connect` until this is destroyed. Calls block, and throw as the service's do. For
/// one thread, unless a call says otherwise.
class Connection {
 public:
  Connection(Service& service, User user, ConnectionView view, int32_t processId);
  Connection(const Connection&) = delete;
  ~Connection();

  /// Runs one statement, which has a `client`. It becomes a job only if it reads a file or runs a block. While it waits
  /// it asks `isAbandoned` several times a second, and throws a NetworkError once that holds.
  StatementResult run(JobSpec statement, const std::function<bool()>& isAbandoned);

  SessionPosition position() const { return position_; }
  /// Undoes the changes after `position`. From now on it can go back only to `savepoints`, or to where it is.
  void rewind(SessionPosition position, const std::vector<SessionPosition>& savepoints);
  void forgetSecrets() { secrets_.clear(); }
  /// Throws unless the user may run statements with these settings.
  void requireAllowed(const StringMap& settings) const;

  void show(std::string state, std::string application);
  /// Whether a cancellation has come since the last call.
  bool takeCancellation() { return isCancelled_ && isCancelled_.exchange(false); }

  bool hasLake() const;
  const User& user() const { return user_; }
  const SessionId& id() const { return id_; }
  int32_t processId() const { return processId_; }
  int32_t cancelKey() const { return cancelKey_; }

  // For any thread.

  void cancel() {
    wake([&] { isCancelled_ = true; });
  }
  /// Asks its front end to hang up.
  void end(std::string reason);
  /// Why, if it has been asked to; else empty.
  std::string reasonToEnd() const;
  void deliver(Reply reply) {
    wake([&] { reply_ = std::move(reply); });
  }
  ConnectionView view() const;

 private:
  void wake(const std::function<void()>& change);
  /// `deadline` is when to cancel it.
  Reply await(TimePoint deadline, const std::string& ifLate, const std::function<bool()>& isAbandoned);
  Reply ask(const std::shared_ptr<const JobSpec>& statement, const std::function<bool()>& isAbandoned);

  Service& service_;
  const User user_;
  const SessionId id_;
  const int32_t processId_;
  const int32_t cancelKey_;
  SessionPosition position_ = 0;
  std::vector<SessionPosition> savepoints_;
  /// What the core takes them to be. It hears of new ones with the next statement, and at once of one that frees
  /// tables.
  std::vector<SessionPosition> savepointsInCore_;
  std::vector<S3Secret> secrets_;
  /// Whose directory may still hold a result.
  JobId lastJob_;

  std::atomic<bool> isCancelled_ = false;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Reply> reply_;
  std::string reasonToEnd_;
  ConnectionView view_;
};

}  // namespace bobbin
