#pragma once

#include "coordinator/frontends/postgres/channel.h"
#include "coordinator/frontends/postgres/transaction.h"

namespace bobbin::postgres {

/// Has the session run or describe SQL, under the connection's settings and in its transaction. Calls throw a SqlError.
class StatementRunner {
 public:
  StatementRunner(Channel& channel, Connection& connection, Settings& settings, Transaction& transaction)
      : channel_(channel), connection_(connection), settings_(settings), transaction_(transaction) {}

  /// It fills in the rest of `request`, and sends the statement's warnings.
  StatementResult run(const Sql& sql, ClientRequest request = {});
  /// The first column of a query of our own.
  std::vector<std::string> valuesOf(const std::string& sql);
  /// Changes a setting, if the session can work with its new value.
  void set(const Assignment& assignment, bool isLocal);

  void warn(const SqlError& warning);
  /// For the loops that move rows to or from the client.
  void requireNotCancelled();

 private:
  Channel& channel_;
  Connection& connection_;
  Settings& settings_;
  Transaction& transaction_;
};

}  // namespace bobbin::postgres
