#pragma once

#include "coordinator/frontends/postgres/executor.h"

namespace bobbin::postgres {

/// The simple and extended query protocols, with a client that has logged in. For one thread.
class Conversation {
 public:
  Conversation(Channel& channel, Connection& connection, const Login& login)
      : channel_(channel), connection_(connection), executor_(channel, connection, login) {}

  /// Returns when the client says goodbye. Throws a NetworkError, or a SqlError that is to end the connection.
  void serve();

 private:
  void handle(const Message& message);
  bool isSyncNext(const Portal& portal);
  void query(const std::string& sql);
  void parse(ParseMessage message);
  void bind(BindMessage message);
  void describeStatement(PreparedStatement& statement);
  void describePortal(const std::string& name);
  void sendColumns(const Columns& columns, const std::vector<CellFormat>& formats);
  void reportSettings();
  void becomeReady();

  Channel& channel_;
  Connection& connection_;
  Executor executor_;
  /// What the position of an error refers to.
  std::shared_ptr<const PreparedStatement> current_;
  StringMap reported_;
  bool isReady_ = false;
  /// After an error in an extended query, up to its Sync.
  bool isSkipping_ = false;
};

}  // namespace bobbin::postgres
