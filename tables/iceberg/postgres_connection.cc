#include <dlfcn.h>
#include <libpq-fe.h>

#include <array>

#include "common/text.h"
#include "tables/iceberg/schema.h"
#include "tables/iceberg/sql_connection.h"

namespace bobbin::iceberg {
namespace {

/// libpq brings Kerberos and LDAP with it, so only the processes that use it load it.
void* libpqSymbol(const char* name) {
  static void* const kLibrary = dlopen("libpq.so.5", RTLD_NOW);
  if (!kLibrary) refuse("cannot load libpq.so.5, which a catalog in PostgreSQL needs");
  return dlsym(kLibrary, name);
}
#define LIBPQ(function) reinterpret_cast<decltype(&(function))>(libpqSymbol(#function))

class PostgresConnection : public SqlConnection {
 public:
  explicit PostgresConnection(const std::string& address) : connection_(nullptr, LIBPQ(PQfinish)) {
    // What the address says overrides the others.
    const std::array<const char*, 7> keys{"connect_timeout", "tcp_user_timeout", "keepalives_idle",
                                          "client_encoding", "application_name", "dbname"};
    const std::array<const char*, 7> values{"10", "30000", "10", "UTF8", "bobbin", address.c_str()};
    connection_.reset(LIBPQ(PQconnectdbParams)(keys.data(), values.data(), 1));
    if (LIBPQ(PQstatus)(connection_.get()) != CONNECTION_OK) throw NetworkError(problem());
    LIBPQ(PQsetNoticeProcessor)(connection_.get(), [](void*, const char*) {}, nullptr);
    // A coordinator that freezes must not keep the others' turn.
    PostgresConnection::run(
        "SELECT set_config('statement_timeout', '30s', false), set_config('idle_in_transaction_session_timeout', "
        "'10s', false)",
        {});
  }

  Rows run(const std::string& sql, const std::vector<std::string>& arguments) override {
    std::vector<const char*> values;
    std::ranges::transform(arguments, std::back_inserter(values), &std::string::c_str);
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result(
        LIBPQ(PQexecParams)(connection_.get(), sql.c_str(), static_cast<int>(values.size()), nullptr, values.data(),
                            nullptr, nullptr, 0),
        LIBPQ(PQclear));
    const ExecStatusType status = LIBPQ(PQresultStatus)(result.get());
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
      const char* code = LIBPQ(PQresultErrorField)(result.get(), PG_DIAG_SQLSTATE);
      const std::string_view kind = code ? std::string_view(code, 2) : "";
      // Bad data, a broken constraint, and a lack of rights or of a table.
      if (kind == "22" || kind == "23" || kind == "42") refuse("IO Error: {}", problem());
      throw NetworkError(problem());
    }
    const auto valueAt = LIBPQ(PQgetvalue);
    Rows rows(LIBPQ(PQntuples)(result.get()), std::vector<std::string>(LIBPQ(PQnfields)(result.get())));
    for (int row = 0; row < std::ssize(rows); ++row) {
      for (int column = 0; column < std::ssize(rows[row]); ++column)
        rows[row][column] = valueAt(result.get(), row, column);
    }
    return rows;
  }

  void begin() override {
    run("BEGIN ISOLATION LEVEL READ COMMITTED", {});
    run("SELECT pg_advisory_xact_lock(hashtext('bobbin lake'))", {});
  }

 private:
  std::string problem() const {
    return fmt::format("cannot use the catalog in PostgreSQL: {}", trim(LIBPQ(PQerrorMessage)(connection_.get())));
  }

  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_;
};

#undef LIBPQ

}  // namespace

std::unique_ptr<SqlConnection> connectToPostgres(const std::string& address) {
  return std::make_unique<PostgresConnection>(address);
}

}  // namespace bobbin::iceberg
