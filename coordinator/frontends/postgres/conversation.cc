#include "coordinator/frontends/postgres/conversation.h"

namespace bobbin::postgres {

void Conversation::serve() {
  reportSettings();
  std::string key;
  appendBigEndian<int32_t>(key, connection_.processId());
  appendBigEndian<int32_t>(key, connection_.cancelKey());
  channel_.send('K', key);
  becomeReady();
  for (Message message = channel_.receive(); message.type != 'X'; message = channel_.receive()) {
    if (!connection_.reasonToEnd().empty()) throw NetworkError("cancelled");
    // They are the rest of a COPY that has failed.
    if (message.type == 'd' || message.type == 'c' || message.type == 'f') continue;
    if (isSkipping_ && message.type != 'S') continue;
    if (std::exchange(isReady_, false)) {
      // One that came while nothing ran is not for this statement.
      connection_.takeCancellation();
      connection_.show("active", executor_.settings().get("application_name"));
    }
    const bool standsAlone = message.type == 'Q' || message.type == 'F';
    try {
      handle(message);
    } catch (const NetworkError&) {
      throw;
    } catch (const std::exception& thrown) {
      const SqlError error = SqlError::from(thrown);
      if (error.isFatal) throw;
      executor_.transaction().fail();
      channel_.send('E', errorFields("ERROR", error, current_ ? std::string_view(current_->sql) : ""));
      channel_.flush();
      isSkipping_ = !standsAlone;
    }
    current_.reset();
    if (standsAlone || message.type == 'S') becomeReady();
  }
}

void Conversation::handle(const Message& message) {
  switch (message.type) {
    case 'Q':
      return query(onlyTextOf(message.body));
    case 'P':
      return parse(ParseMessage::from(message.body));
    case 'B':
      return bind(BindMessage::from(message.body));
    case 'D': {
      const Subject subject = Subject::from(message.body);
      if (subject.isPortal) return describePortal(subject.name);
      current_ = executor_.statements.at(subject.name);
      return describeStatement(*executor_.statements.at(subject.name));
    }
    case 'E': {
      const ExecuteMessage execute = ExecuteMessage::from(message.body);
      const std::shared_ptr<Portal> portal = executor_.portals.at(execute.portal);
      current_ = portal->statement;
      executor_.start(*portal, isSyncNext(*portal));
      return executor_.finish(*portal, execute.mostRows);
    }
    case 'C': {
      const Subject subject = Subject::from(message.body);
      subject.isPortal ? executor_.portals.erase(subject.name) : executor_.statements.erase(subject.name);
      return channel_.send('3');
    }
    case 'H':
      return channel_.flush();
    case 'S':
      return executor_.transaction().commitImplicit();
    case 'F':
      throw SqlError(state::kNotSupported, "Bobbin does not support function calls by object id");
    default:
      throw SqlError(state::kProtocolViolation, "a message of the type {} is out of place", message.type).fatal();
  }
}

bool Conversation::isSyncNext(const Portal& portal) {
  if (!connection_.hasLake() || executor_.transaction().isExplicit()) return false;
  // After a COPY the client waits to be asked for its rows.
  return std::holds_alternative<Sql>(portal.statement->command.what) && channel_.peek().type == 'S';
}

void Conversation::query(const std::string& sql) {
  executor_.statements.erase("");
  executor_.portals.erase("");
  const auto statement = std::make_shared<PreparedStatement>(PreparedStatement{sql});
  current_ = statement;
  std::vector<Command> commands = parseCommands(sql);
  if (commands.empty()) channel_.send('I');
  for (Command& command : commands) {
    if (command.parameters > 0) throw SqlError("42P02", "there is no parameter ${}", command.parameters);
    const bool isLast = &command == &commands.back();
    statement->command = std::move(command);
    Portal portal{statement};
    executor_.start(portal, isLast);
    if (!portal.outcome.value().columns.empty()) sendColumns(portal.outcome.value().columns, portal.formats);
    executor_.finish(portal, UINT64_MAX);
  }
}

void Conversation::parse(ParseMessage message) {
  if (message.statement.empty()) executor_.statements.erase("");
  current_ = std::make_shared<PreparedStatement>(PreparedStatement{message.sql});
  std::vector<Command> commands = parseCommands(message.sql);
  if (commands.size() > 1) throw SqlError(state::kSyntax, "cannot insert multiple commands into a prepared statement");
  commands.resize(1);
  executor_.transaction().admit(commands[0]);
  // No answer is due before a Sync or a Flush, so one can wait to see whether the planner is about to read it anyway.
  const char next = channel_.peek().type;
  if (!message.statement.empty() || (next != 'B' && next != 'D')) executor_.checkSyntax(commands[0]);
  message.types.resize(std::max(message.types.size(), commands[0].parameters));
  executor_.statements.add(message.statement,
                           {std::move(message.sql), std::move(commands[0]), std::move(message.types)});
  channel_.send('1');
}

void Conversation::bind(BindMessage message) {
  const std::shared_ptr<PreparedStatement> statement = executor_.statements.at(message.statement);
  executor_.transaction().admit(statement->command);
  const std::vector<uint32_t>& types = statement->parameterTypes;
  if (message.arguments.size() != types.size()) {
    throw SqlError(state::kProtocolViolation, "the Bind message has {} parameters, but the statement has {}",
                   message.arguments.size(), types.size());
  }
  for (size_t index = 0; index < types.size(); ++index) message.arguments[index].type = types[index];
  executor_.portals.add(message.portal, {statement, std::move(message.arguments), std::move(message.formats)});
  channel_.send('2');
}

void Conversation::describeStatement(PreparedStatement& statement) {
  executor_.transaction().admit(statement.command);
  std::vector<ClientValue> arguments;
  for (const uint32_t type : statement.parameterTypes) arguments.push_back({type});
  const ClientReport report = executor_.describe(statement.command, std::move(arguments));
  std::string body;
  appendBigEndian<uint16_t>(body, statement.parameterTypes.size());
  for (size_t index = 0; index < statement.parameterTypes.size(); ++index) {
    uint32_t& type = statement.parameterTypes[index];
    if (type == 0 && index < report.parameterTypes.size()) type = report.parameterTypes[index];
    if (type == 0) type = ClientColumn::kText;
    appendBigEndian<uint32_t>(body, type);
  }
  channel_.send('t', body);
  statement.promised = report.columns;
  sendColumns(report.columns, {});
}

void Conversation::describePortal(const std::string& name) {
  const std::shared_ptr<Portal> portal = executor_.portals.at(name);
  PreparedStatement& statement = *portal->statement;
  current_ = portal->statement;
  executor_.transaction().admit(statement.command);
  const Message& next = channel_.peek();
  const bool givesRows = std::holds_alternative<Sql>(statement.command.what) ||
                         std::holds_alternative<FetchCommand>(statement.command.what);
  // That saves binding it twice, and a PIVOT's columns are known only so.
  if (givesRows && !portal->outcome && next.type == 'E' && ExecuteMessage::from(next.body).portal == name) {
    statement.promised.reset();
    const uint64_t mostRows = ExecuteMessage::from(channel_.receive().body).mostRows;
    executor_.start(*portal, isSyncNext(*portal));
    statement.promised = portal->outcome.value().columns;
    sendColumns(*statement.promised, portal->formats);
    return executor_.finish(*portal, mostRows);
  }
  statement.promised = portal->outcome ? portal->outcome->columns
                       : givesRows     ? executor_.describe(statement.command, portal->arguments).columns
                                       : Columns();
  sendColumns(*statement.promised, portal->formats);
}

void Conversation::sendColumns(const Columns& columns, const std::vector<CellFormat>& formats) {
  columns.empty() ? channel_.send('n') : channel_.send('T', rowDescription(columns, formats));
}

void Conversation::reportSettings() {
  for (auto& [name, value] : executor_.settings().reported()) {
    if (reported_.contains(name) && reported_.at(name) == value) continue;
    channel_.send('S', terminated(name) + terminated(value));
    reported_[name] = std::move(value);
  }
}

void Conversation::becomeReady() {
  Transaction& transaction = executor_.transaction();
  transaction.endImplicit();
  reportSettings();
  const bool hasFailed = transaction.state() == Transaction::State::Failed;
  connection_.show(hasFailed                  ? "idle in a failed transaction"
                   : transaction.isExplicit() ? "idle in a transaction"
                                              : "idle",
                   executor_.settings().get("application_name"));
  channel_.send('Z', hasFailed ? "E" : transaction.isExplicit() ? "T" : "I");
  channel_.flush();
  isReady_ = true;
  isSkipping_ = false;
}

}  // namespace bobbin::postgres
