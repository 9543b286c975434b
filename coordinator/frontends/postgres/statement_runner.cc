#include "coordinator/frontends/postgres/statement_runner.h"

#include "common/text.h"
#include "coordinator/frontends/postgres/rows.h"

namespace bobbin::postgres {

StatementResult StatementRunner::run(const Sql& sql, ClientRequest request) {
  request.settings = settings_.all();
  request.transactionStart = transaction_.startedAt();
  request.isReadOnly = settings_.get("transaction_read_only") == "on";
  request.lakeChanges = transaction_.lakeChanges();
  if (transaction_.isExplicit()) request.scope = ClientRequest::Scope::Explicit;
  const bool runs = request.purpose == ClientRequest::Purpose::Run;
  StatementResult result = connection_.run({.name = settings_.get("application_name"),
                                            .sql = sql.text,
                                            .settings = settings_.forJob(),
                                            .timeout = settings_.statementTimeout(),
                                            .client = std::move(request)},
                                           [&] { return channel_.stream().hasHungUp(); });
  const Reply& reply = result.reply;
  for (const Warning& warning : reply.warnings) warn({"01000", "{}: {}", warning.code, warning.message});
  if (runs && !reply.failure) transaction_.note(reply);
  if (!reply.failure) return result;
  SqlError error = SqlError::from(*reply.failure);
  // Ours has no verb, and no place in the client's text.
  if (error.position > 0) error.position = sql.verb.empty() ? 0 : error.position + sql.offset;
  // DuckDB takes an unknown setting for a table.
  if (sql.verb == "SHOW" && std::string_view(error.code) == "42P01")
    throw SqlError(state::kUnknownObject, "{} names neither a configuration parameter nor a table", trim(sql.text));
  throw std::move(error);
}

std::vector<std::string> StatementRunner::valuesOf(const std::string& sql) {
  Rows rows(run({sql}), false);
  std::vector<std::string> values;
  while (const auto row = rows.next()) values.emplace_back(Rows::cellsOf(*row).at(0).value_or(""));
  return values;
}

void StatementRunner::set(const Assignment& assignment, bool isLocal) {
  const Settings before = settings_;
  try {
    settings_.set(assignment.name, assignment.value, isLocal);
    connection_.requireAllowed(settings_.forJob());
    // Only DuckDB knows the zones, and how their names are spelled.
    if (settings_.get(Settings::kTimeZone) != before.get(Settings::kTimeZone))
      settings_.set(Settings::kTimeZone, valuesOf("SELECT current_setting('TimeZone')").at(0), isLocal);
  } catch (...) {
    settings_ = before;
    throw;
  }
}

void StatementRunner::warn(const SqlError& warning) {
  if (toLower(settings_.get("client_min_messages")) != "error") channel_.send('N', errorFields("WARNING", warning));
}

void StatementRunner::requireNotCancelled() {
  if (connection_.takeCancellation()) throw SqlError(state::kCancelled, "{}", kCancelled);
}

}  // namespace bobbin::postgres
