#pragma once

#include <set>

#include "coordinator/frontends/postgres/login.h"
#include "coordinator/frontends/postgres/portals.h"
#include "coordinator/frontends/postgres/statement_runner.h"

namespace bobbin::postgres {

/// What a client has made in its connection, and the commands that act on it. Calls throw a SqlError. For one thread.
class Executor {
 public:
  Executor(Channel& channel, Connection& connection, const Login& login);

  void checkSyntax(const Command& command);
  /// Runs nothing. The arguments need only their types.
  ClientReport describe(const Command& command, std::vector<ClientValue> arguments);
  /// Gives the portal its outcome, unless it has one. `isLast` says that an implicit transaction ends with it.
  void start(Portal& portal, bool isLast = false);
  /// Sends its rows, and then its tag, or else that it has more.
  void finish(Portal& portal, uint64_t mostRows);

  const Settings& settings() const { return settings_; }
  Transaction& transaction() { return transaction_; }

  Named<PreparedStatement> statements{{"prepared statement", "26000", "42P05", 10'000}};
  Named<Portal> portals{{"cursor", "34000", "42P03", 100}};

 private:
  Outcome run(std::monostate, Portal&) { return {}; }
  Outcome run(const Sql& sql, Portal& portal);
  Outcome run(const SetCommand& set, Portal& portal);
  Outcome run(const TransactionCommand& control, Portal& portal);
  Outcome run(const ForgetCommand& forget, Portal& portal);
  Outcome run(const DeclareCommand& declare, Portal& portal);
  Outcome run(const FetchCommand& fetch, Portal& portal);
  Outcome run(const CopyCommand& copy, Portal& portal);
  void deallocate(const std::optional<std::string>& name);

  Channel& channel_;
  Settings settings_;
  Transaction transaction_;
  StatementRunner runner_;
  const bool usesLake_;
  /// Of the portal that is starting.
  ClientRequest::Scope scope_ = ClientRequest::Scope::Implicit;
  /// What the planner may have under these names.
  std::set<std::string> preparedBySql_;
  std::set<std::string> plannerSettings_;
};

}  // namespace bobbin::postgres
