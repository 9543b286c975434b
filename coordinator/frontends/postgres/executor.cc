#include "coordinator/frontends/postgres/executor.h"

#include "common/text.h"
#include "coordinator/frontends/postgres/copy.h"

namespace bobbin::postgres {
namespace {

constexpr const char* kUseLake = "USE lake";

std::string inQuotes(std::string_view text, char quote) {
  std::string out(1, quote);
  for (const char c : text) out.append(c == quote ? 2 : 1, c);
  return out + quote;
}

/// Null unless it has one for the planner, which may use its parameters.
const Sql* sqlOf(const Command& command) {
  if (const auto* declare = std::get_if<DeclareCommand>(&command.what)) return &declare->query;
  if (const auto* copy = std::get_if<CopyCommand>(&command.what)) return &copy->query;
  return std::get_if<Sql>(&command.what);
}

/// A column that was promised as text can be sent so, whatever it has become: text's two formats are the same.
std::vector<CellFormat> formatsKeeping(const Columns& promised, const std::vector<CellFormat>& asked) {
  if (asked.size() > 1 && asked.size() != promised.size()) return asked;
  std::vector<CellFormat> formats;
  for (const ClientColumn& column : promised)
    formats.push_back(column.type == ClientColumn::kText ? CellFormat::Text : formatAt(asked, formats.size()));
  return formats;
}

void requireAsPromised(const Columns& promised, const Columns& columns) {
  const auto serves = [](const ClientColumn& told, const ClientColumn& real) {
    return told.type == real.type || told.type == ClientColumn::kText;
  };
  if (!std::ranges::equal(promised, columns, serves))
    throw SqlError(state::kNotSupported,
                   "cached plan must not change result type; prepare the statement again, or cast its parameters");
}

}  // namespace

Executor::Executor(Channel& channel, Connection& connection, const Login& login)
    : channel_(channel),
      settings_({{"session_authorization", login.user.name},
                 {"bobbin.database", login.database},
                 {"bobbin.process_id", std::to_string(connection.processId())}}),
      transaction_(
          connection, settings_,
          {[this](const SqlError& warning) { runner_.warn(warning); },
           [this] { portals.eraseIf([](const std::string&, const Portal& portal) { return !portal.isHeld; }); },
           [this] { runner_.run({"COMMIT"}, {.scope = ClientRequest::Scope::LastOfImplicit}); }}),
      runner_(channel, connection, settings_, transaction_),
      usesLake_(login.database == "lake" && connection.hasLake()) {
  if (usesLake_) runner_.run({kUseLake});
  for (const auto& [name, value] : login.settings) {
    if (Settings::has(name)) {
      runner_.set({name, value}, false);
    } else {
      runner_.run({fmt::format("SET {} = {}", inQuotes(name, '"'), inQuotes(value, '\''))});
    }
  }
  settings_.keepAsDefaults();
}

void Executor::checkSyntax(const Command& command) {
  if (const Sql* sql = sqlOf(command)) runner_.run(*sql, {.purpose = ClientRequest::Purpose::Parse});
}

ClientReport Executor::describe(const Command& command, std::vector<ClientValue> arguments) {
  if (const auto* fetch = std::get_if<FetchCommand>(&command.what); fetch && !fetch->onlyMoves)
    return {.columns = portals.at(fetch->cursor)->outcome.value_or(Outcome()).columns};
  const Sql* sql = sqlOf(command);
  const bool givesRows = std::holds_alternative<Sql>(command.what);
  if (!sql || (!givesRows && arguments.empty())) return {};
  ClientReport report =
      runner_.run(*sql, {.purpose = ClientRequest::Purpose::Describe, .arguments = std::move(arguments)}).reply.report;
  if (!givesRows) report.columns.clear();
  return report;
}

void Executor::start(Portal& portal, bool isLast) {
  transaction_.admit(portal.statement->command);
  scope_ = isLast ? ClientRequest::Scope::LastOfImplicit : ClientRequest::Scope::Implicit;
  if (!portal.outcome)
    portal.outcome = std::visit([&](const auto& what) { return run(what, portal); }, portal.statement->command.what);
  if (isLast) transaction_.commitImplicit();
}

void Executor::finish(Portal& portal, uint64_t mostRows) {
  Outcome& outcome = portal.outcome.value();
  uint64_t sent = 0;
  for (; outcome.rows && outcome.rowsLeft > 0; --outcome.rowsLeft, ++sent) {
    if (sent == mostRows) return channel_.send('s');
    const std::optional<std::string_view> row = outcome.rows->next(portal.formats);
    if (!row) break;
    runner_.requireNotCancelled();
    channel_.sendWhole(*row);
  }
  if (outcome.tag.empty()) return channel_.send('I');
  channel_.send('C', terminated(outcome.countsRows ? fmt::format("{} {}", outcome.tag, sent) : outcome.tag));
}

Outcome Executor::run(const Sql& sql, Portal& portal) {
  const std::optional<Columns>& promised = portal.statement->promised;
  StatementResult result =
      runner_.run(sql, {.arguments = std::move(portal.arguments),
                        .formats = promised ? formatsKeeping(*promised, portal.formats) : portal.formats,
                        .scope = scope_});
  const ClientReport& report = result.reply.report;
  if (promised) requireAsPromised(*promised, report.columns);
  if (!sql.subject.empty()) (sql.verb == "SET" ? plannerSettings_ : preparedBySql_).insert(sql.subject);
  Outcome outcome{.tag = sql.verb, .columns = report.columns};
  if (!report.changeVerb.empty() && sql.verb != "TRUNCATE TABLE") {
    // The 0 once stood for the new row's object id.
    outcome.tag =
        fmt::format("{}{} {}", report.changeVerb, report.changeVerb == "INSERT" ? " 0" : "", report.rowsChanged);
  } else if (!report.columns.empty() && sql.verb != "SHOW" && sql.verb != "EXPLAIN") {
    outcome = {"SELECT", true, report.columns};
  }
  if (!report.columns.empty())
    outcome.rows = std::make_shared<Rows>(std::move(result), portal.formats == std::vector{CellFormat::Both});
  return outcome;
}

Outcome Executor::run(const SetCommand& set, Portal&) {
  for (const Assignment& assignment : set.assignments) runner_.set(assignment, set.isLocal);
  return {set.verb};
}

Outcome Executor::run(const TransactionCommand& control, Portal&) { return {transaction_.run(control)}; }

void Executor::deallocate(const std::optional<std::string>& name) {
  if (name && !preparedBySql_.contains(*name)) statements.at(*name);
  statements.eraseIf(
      [&](const std::string& each, const PreparedStatement&) { return !each.empty() && each == name.value_or(each); });
  for (const std::string& each : std::set(preparedBySql_)) {
    if (each != name.value_or(each)) continue;
    runner_.run({"DEALLOCATE " + inQuotes(each, '"')});
    preparedBySql_.erase(each);
  }
}

Outcome Executor::run(const ForgetCommand& forget, Portal&) {
  using enum ForgetCommand::Kind;
  if (forget.kind == Everything) {
    transaction_.discardSession();
    if (usesLake_) runner_.run({kUseLake});
    preparedBySql_.clear();
    plannerSettings_.clear();
  }
  if (forget.kind == Statement || forget.kind == Everything) deallocate(forget.name);
  if (forget.kind == Cursor || forget.kind == Everything) {
    if (forget.name) portals.at(*forget.name);
    portals.eraseIf(
        [&](const std::string& name, const Portal&) { return !name.empty() && name == forget.name.value_or(name); });
  }
  if (forget.kind == Settings) {
    settings_.resetAll();
    for (const std::string& name : plannerSettings_) runner_.run({"RESET " + inQuotes(name, '"')});
  }
  if (forget.kind == TemporaryTables) {
    for (const std::string& drop : runner_.valuesOf(
             "SELECT format('DROP {} temp.{}', if(table_type = 'VIEW', 'VIEW', 'TABLE'), quote_ident(table_name)) "
             "FROM information_schema.tables WHERE table_catalog = 'temp'")) {
      runner_.run({drop});
    }
  }
  return {forget.verb};
}

Outcome Executor::run(const DeclareCommand& declare, Portal& portal) {
  if (!declare.isHeld && !transaction_.isExplicit())
    throw SqlError(state::kNoTransaction, "DECLARE CURSOR can only be used in transaction blocks");
  Portal cursor{std::make_shared<PreparedStatement>(PreparedStatement{.command = {declare.query}}),
                std::move(portal.arguments),
                {CellFormat::Both}};
  start(cursor);
  if (!cursor.outcome.value().rows) throw SqlError("42P11", "a cursor needs a query");
  cursor.formats = {declare.isBinary ? CellFormat::Binary : CellFormat::Text};
  cursor.isHeld = declare.isHeld;
  portals.add(declare.cursor, std::move(cursor));
  return {"DECLARE CURSOR"};
}

Outcome Executor::run(const FetchCommand& fetch, Portal& portal) {
  using enum FetchCommand::Direction;
  const std::shared_ptr<Portal> cursor = portals.at(fetch.cursor);
  if (cursor.get() == &portal || !std::holds_alternative<Sql>(cursor->statement->command.what))
    throw SqlError("24000", "\"{}\" is not a cursor", fetch.cursor);
  start(*cursor);
  Outcome outcome = cursor->outcome.value();
  if (!outcome.rows) throw SqlError("24000", "\"{}\" is not a cursor", fetch.cursor);
  // A portal that came from a Bind has its rows in that one's formats.
  if (portal.formats.empty() || !outcome.rows->hasBothFormats()) portal.formats = cursor->formats;
  Rows& rows = *outcome.rows;
  const int64_t from = rows.position();
  const bool goesForward = fetch.direction == Steps && fetch.count > 0;
  if (fetch.direction == Steps && fetch.count < -1 && !fetch.onlyMoves)
    throw SqlError(state::kNotSupported, "FETCH goes backward only one row at a time; use MOVE");
  if (fetch.direction == Absolute && fetch.count < 0) rows.moveTo(FetchCommand::kAll);
  const int64_t target =
      std::max<int64_t>(0, fetch.count + (fetch.direction == Absolute && fetch.count >= 0 ? 0 : rows.position()));
  if (fetch.onlyMoves) {
    rows.moveTo(target);
    const bool isOnRow = rows.position() > 0 && !rows.isPastEnd();
    const int64_t steps = std::abs(rows.position() - from);
    return {
        fmt::format("MOVE {}", fetch.direction != Steps || steps == 0 ? int64_t{isOnRow} : steps - int64_t{!isOnRow})};
  }
  if (!goesForward) rows.moveTo(std::max<int64_t>(0, target - 1));
  return {"FETCH", true, outcome.columns, outcome.rows, goesForward ? fetch.count : int64_t{target > 0}};
}

Outcome Executor::run(const CopyCommand& copy, Portal& portal) {
  return {fmt::format("COPY {}", runCopy(copy, std::move(portal.arguments), channel_, runner_))};
}

}  // namespace bobbin::postgres
